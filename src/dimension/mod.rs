//! Values, keys, timelines and the rules of change. No I/O, clock, threads or async.
//!
//! A member's timeline is a list of entries, one for each change that it remembers. Each entry holds the row that
//! results from folding the changes up to it, and the span (a version or a gap) that it falls in:
//!
//! ```text
//! entries   A@10    A@15    B@20    delete@30    B@40
//! spans     |-- version 1 --|-- 2 --|--- gap ----|-- 3 -->
//! ```
//!
//! Every change takes the same steps: load the newest entries back to one that precedes it, splice it in, fold again
//! from there, and publish the difference between the versions before and after. An in-order change loads one entry.

mod arrival;
pub mod calendar;
mod canonical_json;
mod cell;
mod change;
mod compare;
mod convert;
mod event;
mod fault;
mod fold;
mod member;
mod number;
mod rules;
mod spelling;
mod surrogate;
mod table;
mod timeline;
mod truncate;
mod value;

pub use arrival::Arrival;
pub use canonical_json::MAX_DEPTH;
pub use cell::{Cell, Row, signed_bytes, signed_from_bytes};
pub use change::{Action, Change, Mark, Position, Read, Sequence};
pub use compare::Comparison;
pub use convert::Raw;
pub use event::{Event, EventKind, Version};
pub use fault::{Code, Fault};
pub use fold::{forget, is_inferred};
pub use member::{Applied, Facts, Member, Outcome, Surroundings};
pub use rules::{Column, Grain, Kind, OnDelete, OnFixedChange, Order, Role, Rules, SourceId, SourceRule};
pub use spelling::{Spelling, TimeFormat, parse_instant};
pub use surrogate::{Issued, KEYS_PER_MEMBER, KeyIssuer, KeyStrategy, SurrogateKeys};
pub use table::{Constant, Content, Field, Table};
pub use timeline::{Entry, Past, Presence, Span, Timeline, thin};
pub use truncate::{Floor, Truncate, Undecided};
pub use value::{Type, Value};
