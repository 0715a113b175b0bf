//! The hidden values that one engine was given, to take them out of what it says.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use layoutbench_spec::{MASK, Setting, credentials_in, is_secret_name};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::public::{is_plain, is_quantity, is_switch};

/// A shorter value is masked only beside its name. Elsewhere it is far more likely to be something else.
const SHORTEST_ALONE: usize = 4;
/// A shorter value is masked only as a whole word.
const SHORTEST_WITHIN_WORDS: usize = 8;
const NOT_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Default, Clone)]
pub(crate) struct Secrets {
    /// Each secret with the text that must precede it, which can be empty.
    texts: BTreeSet<(String, String)>,
    /// The options and settings whose values are hidden, in lower case.
    names: BTreeSet<String>,
}

impl Secrets {
    /// The value to give the engine for `name`. One from the environment is hidden, whatever it is.
    pub fn reveal(&mut self, name: &str, setting: &Setting) -> Result<serde_json::Value> {
        if let Setting::Environment { env } = setting {
            let value = std::env::var(env).with_context(|| format!("`{name}` needs the variable {env}"))?;
            self.hide(name, &value);
            return Ok(value.into());
        }
        Ok(serde_json::to_value(setting)?)
    }

    pub fn hides(&self, name: &str) -> bool {
        self.names.contains(&name.to_lowercase())
    }

    /// Remembers the `value` of `name`, and the parts of it that an engine may quote on their own.
    pub fn hide(&mut self, name: &str, value: &str) {
        self.names.insert(name.to_lowercase());
        if is_switch(value) {
            return;
        }
        if value.len() < SHORTEST_ALONE && !name.is_empty() {
            for link in ["=", "='", " = ", " = '", ": ", "': ", "': '", "\": ", "\": \""] {
                self.texts.insert((format!("{name}{link}"), value.to_owned()));
            }
            if is_secret_name(name) {
                self.texts.extend(["'", "\"", &format!("{name} ")].map(|lead| (lead.to_owned(), value.to_owned())));
            }
        }
        let credentials = credentials_in(value).map(|credential| credential.as_str());
        [value, value.trim()].into_iter().chain(credentials).chain(parts(value)).for_each(|part| self.remember(part));
    }

    /// An engine inherits every variable. Most hold ordinary words, which are masked only beside their names.
    pub fn hide_variable(&mut self, name: &str, value: &str) {
        let (is_url, is_path) = (value.contains("://"), value.starts_with('/'));
        if is_switch(value) || (is_path && Path::new(value).exists()) {
            return;
        }
        if is_secret_name(name) || (is_url && !is_plain(value)) {
            self.hide(name, value);
        } else if !is_url && !is_path && !is_quantity(value) {
            self.texts.insert((format!("{name}="), value.to_owned()));
            self.hide_tokens(value);
        }
    }

    /// Remembers what looks like a key or a token in a value that may well be ordinary words.
    pub fn hide_tokens(&mut self, value: &str) {
        let is_token = |word: &&str| word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit());
        value.split([' ', ',', ';', ':']).filter(is_token).for_each(|token| self.remember(token));
    }

    /// Remembers `secret` as it is, and as SQL, JSON and URLs spell it.
    pub fn remember(&mut self, secret: &str) {
        if secret.len() < SHORTEST_ALONE || is_switch(secret) {
            return;
        }
        let json = serde_json::Value::from(secret).to_string();
        let spellings = [
            secret.to_owned(),
            secret.replace('\'', "''"),
            secret.replace('\\', r"\\").replace('\'', r"\'"),
            json[1..json.len() - 1].to_owned(),
            json[1..json.len() - 1].chars().map(in_ascii).collect(),
            utf8_percent_encode(secret, NOT_IN_URLS).to_string(),
            percent_decode_str(secret).decode_utf8_lossy().into_owned(),
        ];
        self.texts.extend(spellings.map(|spelling| (String::new(), spelling)));
    }

    pub fn redact(&self, text: &str) -> String {
        let mut places = credentials_in(text).map(|credential| credential.range()).collect_vec();
        for (lead, secret) in &self.texts {
            let whole = format!("{lead}{secret}");
            let found = text.match_indices(&whole).map(|(at, _)| at + lead.len()..at + whole.len());
            places.extend(found.filter(|place| {
                let is_in_word = text[..place.start].ends_with(char::is_alphanumeric)
                    || text[place.end..].starts_with(char::is_alphanumeric);
                secret.len() >= SHORTEST_WITHIN_WORDS || !is_in_word
            }));
        }
        places.sort_by_key(|place| place.start);
        let (mut redacted, mut rest) = (String::new(), None);
        for place in places {
            if rest.is_none_or(|rest| place.start > rest) {
                redacted.extend([&text[rest.unwrap_or(0)..place.start], MASK]);
            }
            rest = rest.max(Some(place.end));
        }
        redacted + &text[rest.unwrap_or(0)..]
    }
}

/// As Python writes a character in JSON.
fn in_ascii(character: char) -> String {
    if character.is_ascii() {
        return character.into();
    }
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).join("")
}

/// What can be a credential within `value`: a parameter's value, the word after `Bearer`, or what is no ordinary word.
fn parts(value: &str) -> impl Iterator<Item = &str> {
    let fields = value.split(|c: char| c.is_whitespace() || "&;?@,'\"{}()".contains(c));
    let assigned = fields.clone().filter_map(|field| Some(field.split_once(['=', ':'])?.1));
    let last_word = value.split_whitespace().collect_tuple().map(|(_, _, last)| last);
    let last_word = last_word.or(value.split_whitespace().collect_tuple().map(|(_, last)| last));
    let words = fields.flat_map(|field| field.split([':', '=']).flat_map(|word| word.split('/').chain([word])));
    let is_odd = |word: &&str| word.len() >= 16 || (word.len() >= 8 && !word.chars().all(char::is_alphabetic));
    assigned
        .chain(last_word)
        .chain(rest_of_passwords(value))
        .chain(words.filter(is_odd))
        .filter(|part| !part.starts_with("//"))
}

/// The further words of `password=two words`, which a driver that stumbles over them may quote.
fn rest_of_passwords(value: &str) -> impl Iterator<Item = &str> {
    let mut is_in_password = false;
    let words = value.split_whitespace().filter(move |word| {
        let Some((name, _)) = word.split_once('=') else { return is_in_password };
        is_in_password = is_secret_name(name);
        false
    });
    words.map(|word| word.trim_matches(['\'', '"']))
}
