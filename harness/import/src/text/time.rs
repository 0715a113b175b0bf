//! Dates and timestamps as text spells them.

use chrono::format::{Item, Parsed};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Date,
    /// On a wall clock.
    Local,
    /// With an offset, and so in UTC.
    Instant,
}

#[derive(Debug, Clone, Copy)]
pub struct Time {
    pub kind: Kind,
    pub value: NaiveDateTime,
}

impl Time {
    /// Reads ISO 8601 as programs write it, or else one of `formats`.
    pub fn parse(text: &[u8], formats: &[Vec<Item<'static>>]) -> Option<Self> {
        formats.iter().find_map(|format| Self::formatted(text, format)).or_else(|| Self::iso(text))
    }

    fn formatted(text: &[u8], format: &[Item]) -> Option<Self> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, format.iter()).ok()?;
        Some(if parsed.offset().is_some() {
            Self { kind: Kind::Instant, value: parsed.to_datetime().ok()?.naive_utc() }
        } else if parsed.hour_mod_12().is_some() || parsed.timestamp().is_some() {
            Self { kind: Kind::Local, value: parsed.to_naive_datetime_with_offset(0).ok()? }
        } else {
            Self { kind: Kind::Date, value: parsed.to_naive_date().ok()?.into() }
        })
    }

    fn iso(text: &[u8]) -> Option<Self> {
        let (date, rest) = text.split_first_chunk::<10>()?;
        if !matches!((date[4], date[7]), (b'-', b'-') | (b'/', b'/')) {
            return None;
        }
        let date = NaiveDate::from_ymd_opt(digits(&date[..4])? as i32, digits(&date[5..7])?, digits(&date[8..])?)?;
        let (time, zone) = match rest {
            [] => return Some(Self { kind: Kind::Date, value: date.into() }),
            [b'T' | b' ', clock @ ..] => time_of_day(clock)?,
            _ => return None,
        };
        Some(match zone {
            [] => Self { kind: Kind::Local, value: date.and_time(time) },
            _ => Self { kind: Kind::Instant, value: date.and_time(time) - offset(zone.trim_ascii_start())? },
        })
    }

    pub fn has_nanoseconds(&self) -> bool {
        !self.value.and_utc().timestamp_subsec_nanos().is_multiple_of(1000)
    }

    /// Since 1970, for the years 1678 to 2261.
    pub fn nanoseconds(&self) -> Option<i64> {
        self.value.and_utc().timestamp_nanos_opt()
    }
}

/// `HH:MM`, perhaps with seconds and their fraction, and what follows it.
pub fn time_of_day(text: &[u8]) -> Option<(NaiveTime, &[u8])> {
    let (clock, mut rest) = text.split_first_chunk::<5>().filter(|(clock, _)| clock[2] == b':')?;
    let (mut second, mut nanoseconds) = (0, 0);
    if let [b':', tens, ones, after @ ..] = rest {
        (second, rest) = (digits(&[*tens, *ones])?, after);
        if let [b'.', fraction @ ..] = rest {
            let places = fraction.iter().take_while(|byte| byte.is_ascii_digit()).take(9).count();
            (nanoseconds, rest) = (digits(&fraction[..places])? * 10_u32.pow(9 - places as u32), &fraction[places..]);
        }
    }
    Some((NaiveTime::from_hms_nano_opt(digits(&clock[..2])?, digits(&clock[3..])?, second, nanoseconds)?, rest))
}

fn offset(zone: &[u8]) -> Option<TimeDelta> {
    let (hours, minutes) = match *zone {
        [b'Z'] | [b'U', b'T', b'C'] => return Some(TimeDelta::zero()),
        [b'+' | b'-', a, b] => (digits(&[a, b])?, 0),
        [b'+' | b'-', a, b, c, d] | [b'+' | b'-', a, b, b':', c, d] => (digits(&[a, b])?, digits(&[c, d])?),
        _ => return None,
    };
    let east = TimeDelta::minutes((hours * 60 + minutes).into());
    (hours < 24 && minutes < 60).then_some(if zone[0] == b'-' { -east } else { east })
}

#[inline]
fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + u32::from(byte - b'0')))
}
