//! A change's place in its database's log, from the `source` that each connector writes.
//!
//! Where the fields cannot order two changes of one row, the position is empty or shared. A resent change may then
//! apply twice, but no change is ever taken for a resent one.

use super::Operation;
use crate::dimension::{Action, Position, Raw};

/// The last members of `SOURCE_FIELDS`.
pub type LogFields<'a> = [Raw<'a>; 8];

/// Stands where stored positions may have a row's number, and is past any of those.
const ANY_ROW: u64 = i32::MAX as u64;

#[inline]
pub fn position(fields: &LogFields<'_>, operation: Operation) -> Option<Position> {
    let [sequence, file, pos, commit_lsn, change_lsn, serial, commit_scn, scn] = fields;
    match (sequence, file) {
        // PostgreSQL: the commit before this change and the change's own place, as in ["12","34"] or [null,"34"].
        (Raw::Text(pair), _) if let Some((commit, own)) = pair.split_once(',') => {
            // A key change's delete and insert can share a position.
            let rank = (operation != Operation::Row(Action::Delete)).into();
            Some(Position([digits(commit).unwrap_or(0), digits(own)?, rank, 0, 0, 0]))
        }
        // MySQL and MariaDB: the binary log's number, and the event's place in it. `row` is no order, since it starts
        // again with each statement, and a whole transaction has one place if MySQL compresses it or MariaDB 11.4 logs it.
        (_, Raw::Text(file)) => {
            Some(Position([file.rsplit_once('.')?.1.parse().ok()?, unsigned(pos)?, ANY_ROW, 0, 0, Position::SHARED]))
        }
        _ => sql_server(commit_lsn, change_lsn, serial).or_else(|| oracle(commit_scn, scn, operation)),
    }
}

/// The transaction's commit, the change's place in the transaction, and a count among changes in the same place.
fn sql_server(commit: &Raw<'_>, change: &Raw<'_>, serial: &Raw<'_>) -> Option<Position> {
    let ([a, b], [c, d]) = (lsn(commit)?, lsn(change)?);
    let (serial, shared) = unsigned(serial).map_or((0, Position::SHARED), |serial| (serial, 0));
    Some(Position([a, b, c, d, serial, shared]))
}

/// Ten bytes, written as in 00000027:00000758:0005. Db2 uses the same field names for longer numbers.
fn lsn(field: &Raw<'_>) -> Option<[u64; 2]> {
    let Raw::Text(text) = field else { return None };
    let part = |range| u64::from_str_radix(text.get(range)?, 16).ok();
    (text.len() == 22).then_some([part(0..8)?, part(9..17)? << 16 | part(18..22)?])
}

/// The system change numbers of the commit and of the change. One number can cover several statements.
fn oracle(commit: &Raw<'_>, own: &Raw<'_>, operation: Operation) -> Option<Position> {
    let own = unsigned(own)?;
    let commit = match operation {
        // Neither has a commit of its own to wait for.
        Operation::Truncate | Operation::Row(Action::Read) => own,
        _ => unsigned(commit)?,
    };
    Some(Position([commit, own, 0, 0, 0, Position::SHARED]))
}

fn unsigned(field: &Raw<'_>) -> Option<u64> {
    u64::try_from(field.as_i64()?).ok()
}

/// The number that the text's digits make, whatever quotes and brackets are around them.
#[inline]
fn digits(text: &str) -> Option<u64> {
    let mut digits = text.bytes().filter(u8::is_ascii_digit).map(|digit| u64::from(digit - b'0'));
    let first = digits.next()?;
    digits.try_fold(first, |number, digit| number.checked_mul(10)?.checked_add(digit))
}
