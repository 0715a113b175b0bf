//! YAML whose errors name the line and the likely key.

use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Error, RenderOptions, SnippetMode, Spanned, UserMessageFormatter};

use crate::unknown;

/// Parses `text`, which errors call `origin`. They quote none of its lines, as those can hold credentials.
pub fn parse<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| {
        let cause = match error.original_error() {
            Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
            Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
            Error::InvalidScalar { ty: "boolean", .. } => anyhow!("expected `true` or `false`"),
            Error::InvalidScalar { ty: "floating point", .. } => anyhow!("expected a number"),
            Error::InvalidScalar { ty: "u16" | "u32" | "u64", .. } => {
                anyhow!("expected a whole number that is neither negative nor too large")
            }
            Error::SerdeInvalidValue { expected, .. } if expected.contains("nonzero") => {
                anyhow!("expected a whole number of at least 1")
            }
            Error::SerdeMissingField { field, .. } => anyhow!("the key `{field}` is missing: add it"),
            Error::Unexpected { expected: "mapping start", .. } => anyhow!("expected a map, such as `{{key: value}}`"),
            Error::Unexpected { expected: "sequence start", .. } => anyhow!("expected a list, such as `[1, 2]`"),
            other => {
                let mut options = RenderOptions::new(&UserMessageFormatter);
                options.snippets = SnippetMode::Off;
                let message = other.render_with_options(options);
                anyhow!("{}", message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause))
            }
        };
        cause.context(place(origin, error.location().map(|location| location.line())))
    })
}

/// `origin` with the line of the innermost of the nested `keys` that `text` has.
pub(crate) fn place_of(text: &str, origin: &str, keys: &[&str]) -> String {
    let root: Keys = serde_saphyr::from_str(text).unwrap_or_default();
    let (mut node, mut line) = (&root, None);
    for key in keys {
        let Some((found, child)) = node.0.iter().find(|(name, _)| name.value == *key) else { break };
        (node, line) = (child, Some(found.referenced.line()));
    }
    place(origin, line)
}

fn place(origin: &str, line: Option<u64>) -> String {
    line.map_or_else(|| origin.to_owned(), |line| format!("{origin}, line {line}"))
}

/// The keys of a document with their places, and none of its values.
#[derive(Default)]
struct Keys(Vec<(Spanned<String>, Keys)>);

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

macro_rules! skip_scalars {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    skip_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    skip_scalars!(visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
