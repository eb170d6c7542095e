//! Instants are microseconds since 1970 in UTC, and dates are days since then.
//!
//! jiff's own `Timestamp` ends short of 9999-12-31, the usual open end, so only its civil types are used.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;
/// 0001-01-01T00:00:00Z.
pub const EARLIEST: i64 = -719_162 * DAY;
/// 9999-12-31T23:59:59.999999Z.
pub const LATEST: i64 = 2_932_897 * DAY - 1;

const EPOCH: Date = Date::constant(1970, 1, 1);

fn days_of(date: Date) -> i64 {
    date.duration_since(EPOCH).as_hours() / 24
}

pub fn date_of(days: i64) -> Date {
    EPOCH.saturating_add(SignedDuration::from_hours(days.clamp(EARLIEST / DAY, LATEST / DAY) * 24))
}

/// Reads a civil time as UTC, dropping what is finer than a microsecond.
pub fn instant_of(civil: DateTime) -> i64 {
    days_of(civil.date()) * DAY + civil.time().duration_since(jiff::civil::Time::MIN).as_micros() as i64
}

pub fn write_date(days: i64, out: &mut Vec<u8>) {
    let date = date_of(days);
    let ([a, b], [c, d]) = (pair(i64::from(date.year()) / 100), pair(date.year().into()));
    let ([e, f], [g, h]) = (pair(date.month().into()), pair(date.day().into()));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// Writes no fraction, milliseconds or microseconds: the shortest that is exact.
pub fn write_time(micros: i64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (micros / SECOND, micros % SECOND);
    let ([a, b], [c, d], [e, f]) = (pair(seconds / 3600), pair(seconds / 60 % 60), pair(seconds % 60));
    let ([g, h], [i, j], [k, l]) = (pair(fraction / 10_000), pair(fraction / 100), pair(fraction));
    let text = [a, b, b':', c, d, b':', e, f, b'.', g, h, i, j, k, l];
    match (fraction, fraction % 1000) {
        (0, _) => out.extend_from_slice(&text[..8]),
        (_, 0) => out.extend_from_slice(&text[..12]),
        _ => out.extend_from_slice(&text),
    }
}

pub fn write_instant(micros: i64, out: &mut Vec<u8>) {
    write_date(micros.div_euclid(DAY), out);
    out.push(b'T');
    write_time(micros.rem_euclid(DAY), out);
    out.push(b'Z');
}

fn pair(number: i64) -> [u8; 2] {
    let last_two = (number as u32 % 100) as u8;
    [b'0' + last_two / 10, b'0' + last_two % 10]
}
