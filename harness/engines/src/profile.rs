//! The YAML file that describes an engine.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use layoutbench_spec::{EngineOptions, Format, Setting, TableFormat, is_secret_name, read_text, unknown, yaml};
use serde::Deserialize;
use serde_json::Value;

use crate::public::{is_plain, is_quantity, is_switch};
use crate::sql::Quoting;
use crate::switches::{Settings, Switches};
use crate::{connector, store};

static PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

/// The profile of a `command` that names none.
const PLAIN_COMMAND: &str = "command";

/// `docs/internals/profiles.md` describes the keys for those who write a profile.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    /// The built-in name, or the file's stem.
    #[serde(skip)]
    pub name: String,
    /// A built-in profile that supplies whatever this one leaves out.
    pub extends: Option<String>,
    pub description: String,
    /// `embedded`, or the start of the name of a Python file in `adapters/`.
    pub adapter: Option<String>,
    /// What the option `path` must name, if the adapter needs it.
    pub path: Option<String>,
    pub dialect: Option<String>,
    /// An expression over `connection`: whether the engine works in the adapter's process or its children.
    pub local: Option<Setting>,
    /// The same kind of expression: whether a session holds all that the server has, so that a second would wait.
    pub exclusive: Option<Setting>,
    /// Whether the client gives a cancelled query up without hearing that the server has stopped it.
    pub unconfirmed_cancel: bool,
    pub formats: Vec<Format>,
    /// Whether the engine reads no files, so that its adapter copies their rows into it.
    pub loads: bool,
    /// Whether it reads every page of a row group that it does not skip.
    pub ignores_page_index: bool,
    /// An engine without an entry cannot read such tables.
    pub table_formats: IndexMap<TableFormat, Option<connector::Rule>>,
    pub connection: IndexMap<String, Option<Setting>>,
    pub settings: Settings,
    pub public: Public,
    /// Settings that some versions lack, with the value that such a version behaves as if it had.
    pub absent: IndexMap<String, Setting>,
    pub switches: Switches,
    /// By URL scheme. An engine without an entry is taken to need nothing.
    pub stores: IndexMap<String, Option<store::Rule>>,
    pub quoting: Quoting,
    /// Templates of the type names that are not those of standard SQL, by neutral name.
    pub types: IndexMap<String, String>,
    pub session: Session,
    pub register: Registration,
}

/// A setting's name means the same behind any adapter, so the built-in lists hold for all.
static BUILT_IN_SETTINGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let profiles = names().into_iter().filter_map(|name| Profile::built_in(name).ok());
    profiles.flat_map(|profile| profile.public.settings).collect()
});

/// The keys whose values a profile calls harmless. A `*` in one stands for any text.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Public {
    pub connection: Vec<String>,
    pub settings: Vec<String>,
}

impl Public {
    /// A number here can be a PIN, so it needs a listed key too.
    pub fn has_option(&self, name: &str, value: &str) -> bool {
        is_switch(value) || (is_listed(name, &self.connection) && is_plain(value))
    }

    pub fn has_setting(&self, name: &str, value: &str) -> bool {
        let is_known = || is_listed(name, &self.settings) || is_listed(name, &BUILT_IN_SETTINGS);
        is_switch(value) || (!is_secret_name(name) && (is_quantity(value) || (is_plain(value) && is_known())))
    }
}

fn is_listed(name: &str, list: &[String]) -> bool {
    let name = name.to_lowercase();
    list.iter().map(|key| key.to_lowercase()).any(|key| match key.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => key == name,
    })
}

/// Templates of the protocol's `SessionSql`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Session {
    pub open: Vec<String>,
    pub enter: Vec<String>,
    pub schema: Option<String>,
    pub shared: bool,
    /// Applies the setting `name` with `value`.
    pub set: Option<String>,
    /// Reads the setting `name`, or all of them.
    pub read: Option<String>,
    pub close: Vec<String>,
    pub version: Option<String>,
    pub explain: Option<String>,
}

/// Templates of the statements that declare a table, in the order in which they run.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Registration {
    /// Declares the files as `source`.
    pub table: Option<String>,
    pub partitions: Option<String>,
    /// Runs once for each partition key, which is `key`.
    pub each_key: Option<String>,
    pub analyze: Option<String>,
    /// Presents `source` as `name`, when it is a table of the user's or has its keys last.
    pub view: Option<String>,
}

impl Profile {
    /// The profile of the workload's engine `name`.
    pub fn of(name: &str, options: &EngineOptions) -> Result<Self> {
        if let Some(file) = options.profile_file() {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            return Self::parse(&stem, &read_text(file)?, &file.display().to_string());
        }
        match &options.profile {
            Some(profile) => Self::built_in(profile),
            None if !options.command.is_empty() && text_of(name).is_err() => Self::built_in(PLAIN_COMMAND),
            None => Self::built_in(name),
        }
    }

    pub fn built_in(name: &str) -> Result<Self> {
        Self::parse(name, text_of(name)?, name)
    }

    fn parse(name: &str, text: &str, origin: &str) -> Result<Self> {
        // The text is read on its own first, so that a mistake is reported with its line.
        let mut profile: Self = yaml::parse(text, origin)?;
        if profile.extends.is_some() {
            profile = serde_json::from_value(with_inherited(text, origin)?)?;
        }
        ensure!(!profile.formats.is_empty(), "{origin}: `formats` must list parquet, orc or both");
        profile.public.settings.extend(profile.switches.setting_names().cloned());
        ensure!(
            !profile.table_formats.contains_key(&TableFormat::Hive),
            "{origin}: `table_formats` takes delta and iceberg; `register` declares Hive folders"
        );
        for rule in profile.table_formats.values() {
            if let Some(connector::Rule::Connector(connector)) = rule {
                profile.public.settings.extend(connector.switches.setting_names().cloned());
            }
        }
        Ok(Self { name: name.to_owned(), ..profile })
    }
}

fn with_inherited(text: &str, origin: &str) -> Result<Value> {
    let own: Value = yaml::parse(text, origin)?;
    let Some(parent) = own["extends"].as_str() else { return Ok(own) };
    let mut merged = with_inherited(text_of(parent).context(origin.to_owned())?, parent)?;
    overlay(&mut merged, own);
    Ok(merged)
}

/// Maps merge key by key, and everything else is replaced.
fn overlay(base: &mut Value, own: Value) {
    match (base, own) {
        (Value::Object(base), Value::Object(own)) => {
            own.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, own) => *base = own,
    }
}

/// The built-in profiles, in alphabetical order. Those that start with `_` only serve as bases.
pub(crate) fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = PROFILES.files().filter_map(|file| file.path().file_stem()?.to_str()).collect();
    names.retain(|name| !name.starts_with('_'));
    names.sort_unstable();
    names
}

fn text_of(name: &str) -> Result<&'static str> {
    let file = PROFILES.get_file(format!("{name}.yaml"));
    file.and_then(|file| file.contents_utf8()).ok_or_else(|| unknown("engine", name, names()))
}
