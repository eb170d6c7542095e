//! Settles when each version starts and ends, and finds what no dimension may have.

use super::conventions::Conventions;
use super::mapping::{Mapping, Part};
use super::numbering::{KeyIndex, Numbering};
use super::staging::{Draft, Staged, for_each_member};
use super::{Import, ImportError, Problem, Report};
use crate::codec::json::json_of;
use crate::config::require;
use crate::dimension::calendar::{DAY, EARLIEST, SECOND};
use crate::dimension::{Rules, Value};
use crate::pipeline::load::{Sorted, Sorter};

/// How far short of the next version's start an inclusive end may fall.
const TICKS: [(i64, &str); 4] = [(1, "1us"), (1000, "1ms"), (SECOND, "1s"), (DAY, "1d")];

/// A table with no problems, ready to be written.
#[derive(Debug)]
pub struct Checked<'i> {
    pub members: u64,
    pub versions: u64,
    pub cutover: i64,
    pub(super) import: &'i Import<'i>,
    pub(super) mapping: Mapping,
    pub(super) numbering: Numbering,
    /// Each has its start, and its end unless it is open.
    pub(super) drafts: Sorted,
}

pub fn check<'i>(import: &'i Import<'i>, staged: Staged, report: Report<'_>) -> Result<Checked<'i>, ImportError> {
    let (Staged { mapping, drafts, evidence }, rules) = (staged, &import.dimension.rules);
    let conventions = Conventions::detect(import, &mapping, &evidence)?;
    let (mut settled, mut keys) = (Sorter::new(import.scratch, import.memory / 8), KeyIndex::new(import));
    let (mut members, mut versions, mut latest) = (0, 0, i64::MIN);
    let (mut touching, mut short) = (0u64, [0u64; TICKS.len()]);
    for_each_member(drafts, |member, drafts, _| {
        settle(import, &mapping, &conventions, drafts);
        let mut found = problems(&conventions, drafts);
        found.extend(keys.add(drafts)?);
        for (problem, rows, cause) in found {
            report(Problem { problem, key: business_key(rules, &drafts[0]), rows, cause: cause.into() })?;
        }
        for gap in drafts.windows(2).filter_map(|pair| Some(pair[1].from? - pair[0].to?)) {
            touching += u64::from(gap == 0);
            TICKS.iter().position(|(tick, _)| *tick == gap).inspect(|index| short[*index] += 1);
        }
        (members, versions) = (members + 1, versions + drafts.len() as u64);
        let boundaries = drafts.iter().flat_map(|draft| [draft.from, draft.to]).flatten();
        latest = boundaries.filter(|time| *time <= import.now).fold(latest, i64::max);
        Ok(drafts.iter().try_for_each(|draft| draft.push(member, 0, &mut settled))?)
    })?;
    if let Some((count, (_, tick))) =
        short.into_iter().zip(TICKS).max().filter(|(count, _)| touching == 0 && *count > 0)
    {
        tracing::warn!(
            "{count} versions end {tick} before the next starts, and none as it starts. If the table's ends are \
             inclusive, give --inclusive-end {tick}, or those stay gaps"
        );
    }
    let cutover = import.cutover.unwrap_or(latest.max(EARLIEST));
    require!(
        cutover >= latest,
        "--cutover is before the table's last change, at {}; it is the time at which the old tool last ran",
        Value::Timestamp(latest)
    );
    let numbering = keys.finish(report)?;
    Ok(Checked { members, versions, cutover, import, mapping, numbering, drafts: settled.finish()? })
}

/// A table with no times gets one day for each version from 1970 on, and one with no ends has no gaps.
fn settle(import: &Import<'_>, mapping: &Mapping, conventions: &Conventions, drafts: &mut [Draft<'_>]) {
    let rules = &import.dimension.rules;
    let mut next = None;
    for (index, draft) in drafts.iter_mut().enumerate().rev() {
        let from = rules.instant(draft.from.unwrap_or(index as i64 * DAY));
        let has_ended = conventions.is_flagged(draft) == Some(false);
        let to = match mapping.part(Part::To) {
            Some(_) => conventions.end(draft).map(|to| to + import.inclusive_end),
            None => next.or(has_ended.then(|| import.cutover.unwrap_or(import.now))),
        };
        (draft.from, draft.to) = (Some(from), to.map(|to| rules.instant(to)));
        next = draft.from;
    }
}

/// A problem's name, its rows, and its cause.
pub type Finding = (&'static str, Vec<u64>, &'static str);

fn problems(conventions: &Conventions, drafts: &[Draft<'_>]) -> Vec<Finding> {
    let is_current = |draft: &&Draft<'_>| draft.to.is_none() || conventions.is_flagged(draft) == Some(true);
    let current: Vec<_> = drafts.iter().filter(is_current).map(|draft| draft.place).collect();
    if current.len() > 1 {
        return vec![("double_current", current, "the member has more than one current row")];
    }
    let (mut found, mut longest) = (Vec::new(), None::<&Draft<'_>>);
    let end = |draft: &Draft<'_>| draft.to.unwrap_or(i64::MAX);
    for draft in drafts {
        if Some(end(draft)) <= draft.from {
            found.push(("empty_version", vec![draft.place], "the version does not end after it starts"));
            continue;
        }
        if let Some(earlier) = longest.filter(|earlier| Some(end(earlier)) > draft.from) {
            found.push(("overlap", vec![earlier.place, draft.place], "a version starts before the one before it ends"));
        }
        if conventions.is_flagged(draft).is_some_and(|flagged| flagged != draft.to.is_none()) {
            found.push(("wrong_flag", vec![draft.place], "the current flag and the version's end disagree"));
        }
        longest = longest.filter(|earlier| end(earlier) > end(draft)).or(Some(draft));
    }
    found
}

fn business_key(rules: &Rules, draft: &Draft<'_>) -> serde_json::Map<String, serde_json::Value> {
    let part = |index: &usize| {
        let column = &rules.columns[*index];
        (column.name.clone(), json_of(draft.row[*index].value(column.of_type)))
    };
    rules.key.iter().map(part).collect()
}
