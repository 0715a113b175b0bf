//! Constants, and the calendar functions of several systems that make them. Times are in UTC.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc};

use crate::is_among;

/// Functions go by their names in lower case and without underscores.
pub const TO_DATE: &str = "date todate todate32 trytodate fromiso8601date";
pub const TO_TIMESTAMP: &str =
    "timestamp datetime totimestamp totimestampntz todatetime fromiso8601timestamp parsedatetimebesteffort";
const ISO_FORMATS: [&str; 4] = ["%Y-%m-%d", "%F", "yyyy-MM-dd", "YYYY-MM-DD"];
const DAY: i64 = 86_400;

#[derive(Clone, PartialEq)]
pub enum Constant {
    Number(String),
    Text(String),
    Boolean(bool),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
    Interval(i64, Unit),
}

/// Longer units are greater.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Unit {
    Seconds(i64),
    Months(u32),
}

impl Unit {
    pub const DAY: Self = Self::Seconds(DAY);
    pub const WEEK: Self = Self::Seconds(7 * DAY);

    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().trim_end_matches('s') {
            "second" => Self::Seconds(1),
            "minute" => Self::Seconds(60),
            "hour" => Self::Seconds(3600),
            "day" | "dd" | "d" => Self::DAY,
            "week" => Self::WEEK,
            "month" | "mm" => Self::Months(1),
            "quarter" => Self::Months(3),
            "year" | "yyyy" => Self::Months(12),
            _ => return None,
        })
    }

    pub fn add(self, count: i64, time: NaiveDateTime) -> Option<NaiveDateTime> {
        match self {
            Self::Seconds(each) => time.checked_add_signed(TimeDelta::try_seconds(count.checked_mul(each)?)?),
            Self::Months(each) => {
                let months = Months::new(u32::try_from(count.unsigned_abs()).ok()?.checked_mul(each)?);
                if count < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) }
            }
        }
    }

    /// Weeks start on Monday.
    pub fn floor(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        match self {
            Self::Seconds(each) => {
                let since_a_monday = time.and_utc().timestamp() - 4 * DAY;
                Self::Seconds(1).add(-since_a_monday.rem_euclid(each), time.with_nanosecond(0)?)
            }
            Self::Months(each) => {
                Some(NaiveDate::from_ymd_opt(time.year(), time.month0() / each * each + 1, 1)?.into())
            }
        }
    }
}

impl Constant {
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Date(date) => Some(date.to_string()),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        let (Self::Number(text) | Self::Text(text)) = self else { return None };
        text.parse().ok()
    }

    pub fn time(&self) -> Option<NaiveDateTime> {
        match self {
            Self::Date(date) => Some(date.and_time(NaiveTime::MIN)),
            Self::Timestamp(time) => Some(*time),
            Self::Text(text) => {
                let text = text.trim_end_matches(" UTC").trim_end_matches('Z').replacen('T', " ", 1);
                let zoned = DateTime::parse_from_str(&text, "%F %T%.f%#z").map(|time| time.naive_utc());
                let local = ["%F %T%.f", "%F %R"].map(|format| NaiveDateTime::parse_from_str(&text, format));
                let date = NaiveDate::parse_from_str(&text, "%F").map(NaiveDateTime::from);
                local.into_iter().chain([zoned, date]).find_map(Result::ok)
            }
            _ => None,
        }
    }

    fn shifted(&self, count: i64, unit: Unit) -> Option<Self> {
        let time = unit.add(count, self.time()?)?;
        let is_date = !matches!(self, Self::Timestamp(_)) && time.time() == NaiveTime::MIN;
        Some(if is_date { Self::Date(time.date()) } else { Self::Timestamp(time) })
    }
}

/// The unit to which `function` rounds a time down. `unit` is its argument that names one.
pub fn truncation(function: &str, unit: Option<&str>) -> Option<Unit> {
    match (function, unit) {
        ("datetrunc" | "timestamptrunc" | "datetimetrunc" | "trunc", Some(unit)) => Unit::named(unit),
        ("tomonday", None) => Some(Unit::WEEK),
        (_, None) if is_among(function, TO_DATE) => Some(Unit::DAY),
        // ClickHouse's week starts on Sunday.
        (_, None) if function != "tostartofweek" => Unit::named(function.strip_prefix("tostartof")?),
        _ => None,
    }
}

/// The unit of a function that writes a time as a number, as in 202403.
pub fn numbering(function: &str) -> Option<Unit> {
    match function {
        "year" | "toyear" => Some(Unit::Months(12)),
        "toyyyymm" => Some(Unit::Months(1)),
        "toyyyymmdd" => Some(Unit::DAY),
        _ => None,
    }
}

/// The value of a call. An argument that names a unit comes first, as text.
pub fn fold(function: &str, arguments: &[Constant]) -> Option<Constant> {
    use Constant::*;
    let sign = if function == "-" || function.contains("sub") { -1 } else { 1 };
    let shifts = is_among(function, "+ - dateadd datesub timeadd timestampadd timestampsub datetimeadd datetimesub");
    let is_iso = |format: &str| ISO_FORMATS.contains(&format);
    let now = Utc::now().naive_utc().with_nanosecond(0)?;
    match (function, arguments) {
        ("currentdate" | "today", []) => Some(Date(now.date())),
        ("yesterday", []) => Date(now.date()).shifted(-1, Unit::DAY),
        ("now" | "currenttimestamp" | "currentdatetime" | "localtimestamp" | "getdate" | "sysdate", []) => {
            Some(Timestamp(now))
        }
        ("-", [Number(number)]) => Some(Number(number.strip_prefix('-').map_or(format!("-{number}"), Into::into))),
        ("+" | "-" | "*", [left @ Number(_), right @ Number(_)]) => {
            let (left, right) = (left.integer()?, right.integer()?.checked_mul(sign)?);
            Some(Number(if function == "*" { left.checked_mul(right) } else { left.checked_add(right) }?.to_string()))
        }
        ("interval", [Text(text)]) => {
            let (count, unit) = text.trim().split_once(' ')?;
            Some(Interval(count.parse().ok()?, Unit::named(unit)?))
        }
        ("interval", [Text(unit), count]) => Some(Interval(count.integer()?, Unit::named(unit)?)),
        (_, [time, Interval(count, unit)]) if shifts => time.shifted(count.checked_mul(sign)?, *unit),
        // A number added to a timestamp is seconds in one system and days in another.
        ("+" | "-", [Timestamp(_), _]) => None,
        (_, [time, days @ Number(_)]) if shifts => {
            Date(time.time()?.date()).shifted(days.integer()?.checked_mul(sign)?, Unit::DAY)
        }
        (_, [Text(unit), count, time]) if shifts => {
            time.shifted(count.integer()?.checked_mul(sign)?, Unit::named(unit)?)
        }
        ("text" | "tostring", [value]) => value.text().map(Text),
        ("integer" | "bigint", [value]) => Some(Number(value.integer()?.to_string())),
        ("decimal", [Number(text) | Text(text)]) => Some(Number(text.clone())),
        ("parsedate", [Text(format), time]) | ("todate", [time, Text(format)]) if is_iso(format) => {
            Some(Date(time.time()?.date()))
        }
        ("dateparse", [time, Text(format)]) if is_iso(format) => time.time().map(Timestamp),
        ("formatdate", [Text(format), time]) | ("dateformat" | "tochar", [time, Text(format)]) if is_iso(format) => {
            Some(Text(time.time()?.date().to_string()))
        }
        ("date" | "makedate" | "datefromparts", [Number(year), Number(month), Number(day)]) => {
            NaiveDate::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).map(Date)
        }
        (_, [time]) if is_among(function, TO_TIMESTAMP) => time.time().map(Timestamp),
        (_, [time]) if is_among(function, TO_DATE) => Some(Date(time.time()?.date())),
        (_, [time, count @ Number(_)]) => {
            let unit = Unit::named(function.strip_prefix("add").or(function.strip_prefix("subtract"))?)?;
            time.shifted(count.integer()?.checked_mul(sign)?, unit)
        }
        (_, [Text(unit), time]) => truncation(function, Some(unit))?.floor(time.time()?).map(Timestamp),
        (_, [time]) => truncation(function, None)?.floor(time.time()?).map(Timestamp),
        _ => None,
    }
}
