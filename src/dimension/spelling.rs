//! How a source spells its times and numbers.

use std::borrow::Cow;
use std::str::FromStr;

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::{self, DAY, EARLIEST, LATEST, SECOND};
use super::number::{Exact, OUT_OF_RANGE};

#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub time_format: Option<TimeFormat>,
    /// The zone of times that name none. UTC if unset.
    pub zone: Option<TimeZone>,
    /// Drop what is finer than a microsecond, instead of rejecting it.
    pub truncate_times: bool,
    /// Once this is declared, the other of `.` and `,` groups thousands, as do spaces and apostrophes.
    pub decimal_separator: Option<char>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// A count since 1970, of units this many nanoseconds long.
    Epoch(i64),
    /// A strptime mask.
    Mask(String),
}

/// A time as it was written: microseconds on its own clock, and that clock's distance from UTC if it says.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub clock: i64,
    pub offset: Option<i64>,
}

/// Spellings other than ISO 8601 that can be read in only one way.
const DATE_MASKS: [&str; 9] =
    ["%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const CLOCK_MASKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// The tokens of SQL and Java masks, longest first.
#[rustfmt::skip]
const MASK_TOKENS: [(&str, &str); 30] = [
    (".SSSSSS", "%.f"), ("TZH:TZM", "%:z"), ("MONTH", "%B"), (".SSS", "%.f"), ("YYYY", "%Y"), ("yyyy", "%Y"),
    ("HH24", "%H"), ("HH12", "%I"), ("MMMM", "%B"), ("MON", "%b"), ("MMM", "%b"), ("XXX", "%:z"), ("'T'", "T"),
    (".FF", "%.f"), (".US", "%.f"), (".MS", "%.f"), ("YY", "%y"), ("yy", "%y"), ("MM", "%m"), ("DD", "%d"),
    ("dd", "%d"), ("HH", "%H"), ("hh", "%I"), ("MI", "%M"), ("mm", "%M"), ("SS", "%S"), ("ss", "%S"), ("AM", "%p"),
    ("PM", "%p"), ("a", "%p"),
];

const NO_TIME: &str = "it is not in ISO 8601 or the `time_format`; a spelling such as 01/02/2024 can be read in two \
                       ways, so declare it, as in `time_format: DD/MM/YYYY`";

impl FromStr for TimeFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut mask = String::new();
        let mut rest = match text {
            "epoch_days" => return Ok(Self::Epoch(DAY * 1000)),
            "epoch_seconds" => return Ok(Self::Epoch(SECOND * 1000)),
            "epoch_millis" => return Ok(Self::Epoch(SECOND)),
            "epoch_micros" => return Ok(Self::Epoch(1000)),
            "epoch_nanos" => return Ok(Self::Epoch(1)),
            _ if text.contains('%') => return Ok(Self::Mask(text.into())),
            _ => text,
        };
        while let Some(next) = rest.chars().next() {
            let (token, directive) = match MASK_TOKENS.iter().find(|(token, _)| rest.starts_with(token)) {
                Some(known) => *known,
                None if next.is_alphabetic() && next != 'T' => {
                    return Err(format!(
                        "`{text}` is not a time format; write a mask such as `DD/MM/YYYY HH24:MI:SS` or `%d/%m/%Y`, or \
                         epoch_days, epoch_seconds, epoch_millis, epoch_micros or epoch_nanos"
                    ));
                }
                None => (&rest[..next.len_utf8()], &rest[..next.len_utf8()]),
            };
            mask.push_str(directive);
            rest = &rest[token.len()..];
        }
        Ok(Self::Mask(mask))
    }
}

impl Spelling {
    pub(super) fn plain_number<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let text = text.trim();
        // Negative numbers as typesetters, accountants and ERP systems write them.
        let size = text.strip_prefix('\u{2212}').or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        match size.or_else(|| text.strip_suffix('-')) {
            Some(size) => format!("-{}", self.ungrouped(size)).into(),
            None => self.ungrouped(text),
        }
    }

    fn ungrouped<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(point) = self.decimal_separator else { return text.into() };
        let (whole, fraction) = text.split_once(point).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
        let mut groups = whole.split(['.', ',', '\'', ' ', '\u{a0}', '\u{202f}']);
        let mut plain = groups.next().unwrap_or_default().to_owned();
        for group in groups {
            if group.len() != 3 {
                return "".into();
            }
            plain.push_str(group);
        }
        plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        plain.into()
    }

    pub(super) fn read_time(&self, text: &str, is_number: bool) -> Result<Written, &'static str> {
        let text = text.trim();
        match (&self.time_format, text) {
            (Some(TimeFormat::Epoch(unit)), _) if let Some(count) = Exact::parse(text) => {
                let nanos = Exact { digits: count.digits.checked_mul((*unit).into()).ok_or(OUT_OF_RANGE)?, ..count };
                // A count of days names a date, on no particular clock.
                let offset = (*unit != DAY * 1000).then_some(0);
                Ok(Written { clock: self.micros_of(nanos.at_scale(0)?)?, offset })
            }
            (Some(TimeFormat::Mask(mask)), _) if let Some((civil, offset)) = by_mask(mask, text) => {
                self.written(civil, offset)
            }
            _ if is_number => Err("a number needs a unit, such as `time_format: epoch_millis`"),
            (_, "infinity") => Ok(Written { clock: LATEST, offset: Some(0) }),
            (_, "-infinity") => Ok(Written { clock: EARLIEST, offset: Some(0) }),
            _ => {
                let (civil, offset) = by_standard(text).or_else(|| by_custom(text)).ok_or(NO_TIME)?;
                self.written(civil, offset)
            }
        }
    }

    /// Microseconds since midnight. A time with an offset, which is how Debezium writes `timetz`, is moved to UTC.
    pub(super) fn read_time_of_day(&self, text: &str) -> Result<i64, &'static str> {
        let text = text.trim();
        let declared = match &self.time_format {
            Some(TimeFormat::Epoch(_)) if Exact::parse(text).is_some() => return Ok(self.read_time(text, true)?.clock),
            Some(TimeFormat::Mask(mask)) => Some(mask.as_str()),
            _ => None,
        };
        let masked = declared.into_iter().chain(CLOCK_MASKS).find_map(|mask| Time::strptime(mask, text).ok());
        let (civil, offset) = match masked {
            Some(time) => (calendar::date_of(0).to_datetime(time), None),
            None => by_standard(&format!("1970-01-01T{text}")).filter(|_| text.contains(':')).ok_or(
                "it is not a time such as 09:30:00; a number needs a unit, such as `time_format: epoch_micros`",
            )?,
        };
        let written = self.written(civil, offset)?;
        Ok((written.clock - written.offset.unwrap_or(0)).rem_euclid(DAY))
    }

    pub(super) fn micros_of(&self, nanos: i128) -> Result<i64, &'static str> {
        if nanos % 1000 != 0 && !self.truncate_times {
            return Err("it is finer than a microsecond; `truncate_times: true` on the source drops the rest");
        }
        let micros = i64::try_from(nanos.div_euclid(1000)).ok();
        micros.filter(|micros| (EARLIEST..=LATEST).contains(micros)).ok_or(OUT_OF_RANGE)
    }

    /// A time that a clock change repeats or skips is read with the offset from before the change.
    pub(super) fn instant_of(&self, written: Written) -> i64 {
        let zone_offset = |zone: &TimeZone| {
            let time_of_day = jiff::SignedDuration::from_micros(written.clock.rem_euclid(DAY));
            let date = calendar::date_of(written.clock.div_euclid(DAY));
            match zone.to_ambiguous_timestamp(date.to_datetime(Time::MIN.wrapping_add(time_of_day))).offset() {
                AmbiguousOffset::Unambiguous { offset } => micros(offset),
                AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => micros(before),
            }
        };
        let offset = written.offset.or_else(|| self.zone.as_ref().map(zone_offset));
        (written.clock - offset.unwrap_or(0)).clamp(EARLIEST, LATEST)
    }

    fn written(&self, civil: DateTime, offset: Option<Offset>) -> Result<Written, &'static str> {
        let nanos = i128::from(calendar::instant_of(civil)) * 1000 + i128::from(civil.nanosecond());
        Ok(Written { clock: self.micros_of(nanos)?, offset: offset.map(micros) })
    }
}

/// A time as someone types it in a command or a test case. It is in UTC unless it says otherwise.
pub fn parse_instant(text: &str) -> Result<i64, String> {
    let spelling = Spelling::default();
    let instant = spelling.read_time(text, false).map(|written| spelling.instant_of(written));
    instant.map_err(|_| format!("`{text}` is not a time such as 2024-03-05 or 2024-03-05T09:30:00Z"))
}

fn micros(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

fn by_standard(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let pieces = Pieces::parse(text).ok()?;
    Some((pieces.date().to_datetime(pieces.time().unwrap_or(Time::MIN)), pieces.to_numeric_offset()))
}

fn by_mask(mask: &str, text: &str) -> Option<(DateTime, Option<Offset>)> {
    let parts = BrokenDownTime::parse(mask, text).ok()?;
    Some((parts.to_datetime().ok()?, parts.offset()))
}

fn by_custom(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let (text, offset) = text.strip_suffix(" UTC").map_or((text, None), |text| (text, Some(Offset::UTC)));
    DATE_MASKS.iter().find_map(|mask| {
        let (parts, length) = BrokenDownTime::parse_prefix(mask, text).ok()?;
        // `%Y` also takes two digits, which leave the century and the order open.
        let date = parts.to_date().ok().filter(|date| date.year() >= 1000)?;
        let time = match text.get(length..)?.trim_start_matches([' ', ',', 'T']) {
            "" => Time::MIN,
            clock => CLOCK_MASKS.iter().find_map(|mask| Time::strptime(mask, clock).ok())?,
        };
        Some((date.to_datetime(time), offset))
    })
}
