//! One engine with one variant, ready to start.

use std::process::Command;

use anyhow::{Result, bail, ensure};
use layoutbench_protocol::{Failure, FailureKind, Load, Open, Opened, Register, Table};
use layoutbench_spec::{EngineOptions, Format, TableFormat, Variant, is_secret_name};
use minijinja::{Value, context};

use crate::connector::{self, Connectors};
use crate::fingerprint::fingerprint;
use crate::profile::Profile;
use crate::public::{is_plain, split_command};
use crate::register::Registrar;
use crate::secrets::Secrets;
use crate::share::{self, Share};
use crate::sql::{Templates, Unsupported};
use crate::{Store, build, open, program};

pub enum Resolved {
    Launch(Box<Launch>),
    /// Why the engine cannot run this variant, or read this format or store.
    Unsupported(String),
}

/// How to start an engine's process and set it up.
///
/// On a server it owns a schema, so each process needs a launch of its own.
#[derive(Clone)]
pub struct Launch {
    profile: Profile,
    connectors: Connectors,
    options: EngineOptions,
    open: Open,
    templates: Templates,
    secrets: Secrets,
    store: Store,
    local: bool,
    exclusive: bool,
    analyze: bool,
    total_memory: Option<u64>,
    share: Share,
}

/// Fails if the workload's engine `name` is unknown or its options cannot work. It need not be installed.
pub fn check(name: &str, options: &EngineOptions) -> Result<()> {
    checked_profile(name, options).map(drop)
}

/// Whether the engine is built into layoutbench.
pub fn is_embedded(name: &str, options: &EngineOptions) -> Result<bool> {
    Ok(checked_profile(name, options)?.is_embedded(options))
}

/// Whether the engine skips pages within a row group by their bounds.
pub fn skips_pages(name: &str, options: &EngineOptions) -> Result<bool> {
    Ok(!checked_profile(name, options)?.ignores_page_index)
}

/// Whether the engine works on a copy of the rows, so that the layout of their files means nothing to it.
pub fn loads_rows(name: &str, options: &EngineOptions) -> Result<bool> {
    Ok(checked_profile(name, options)?.loads)
}

impl Profile {
    fn is_embedded(&self, options: &EngineOptions) -> bool {
        options.command.is_empty() && self.adapter.as_deref() == Some(program::EMBEDDED)
    }
}

fn checked_profile(name: &str, options: &EngineOptions) -> Result<Profile> {
    let profile = Profile::of(name, options)?;
    ensure!(profile.adapter.is_some() || !options.command.is_empty(), "the engine `{name}` needs a `command`");
    ensure!(
        options.tables.is_empty() || profile.register.view.is_some(),
        "the engine `{name}` has no catalog, so it cannot take `tables`"
    );
    Ok(profile)
}

/// Translates a variant for the workload's engine `name`, on a layout that lies in `store`, whose files are in
/// `format` and whose tables are in `table_formats`.
pub fn resolve(
    name: &str,
    options: &EngineOptions,
    variant: &Variant,
    format: Format,
    table_formats: &[TableFormat],
    store: &Store,
) -> Result<Resolved> {
    match Launch::new(checked_profile(name, options)?, options, variant, format, table_formats, store) {
        Ok(launch) => Ok(Resolved::Launch(Box::new(launch))),
        Err(error) => Unsupported::behind(&error).map(Resolved::Unsupported).ok_or(error),
    }
}

impl Launch {
    fn new(
        mut profile: Profile,
        options: &EngineOptions,
        variant: &Variant,
        format: Format,
        table_formats: &[TableFormat],
        store: &Store,
    ) -> Result<Self> {
        if !profile.formats.contains(&format) {
            bail!(Unsupported(format!("{} reads no {format} files", profile.name)));
        }
        let connectors = connector::choose(&profile.name, &profile.table_formats, table_formats)?;
        if !options.tables.is_empty() && profile.switches.has_only_analysis_for(variant) {
            bail!(Unsupported("`statistics`: those of the tables in `tables` stay as they are".to_owned()));
        }
        if profile.loads && variant.statistics == Some(false) && profile.switches.has_only_analysis_for(variant) {
            bail!(Unsupported("`statistics: false`: loaded tables are always analysed".to_owned()));
        }
        let mut secrets = Secrets::default();
        for (name, value) in std::env::vars_os() {
            secrets.hide_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        for (flag, value) in split_command(&options.command) {
            secrets.hide(flag.trim_end_matches('='), value);
        }
        options.server_paths.values().filter(|remote| !is_plain(remote)).for_each(|remote| secrets.hide("", remote));
        let connection = open::connection(&profile, options, &mut secrets)?;

        let mut templates = Templates::new(profile.quoting);
        templates.define("schema", format!("layoutbench_{:016x}", rand::random::<u64>()));
        templates.define("format", format.to_string());
        templates
            .define("connection", Value::from_pairs(connection.iter().map(|(key, value)| (key, open::text(value)))));
        let local = profile.local.as_ref().map_or(Ok(false), |local| templates.holds(&local.to_string()))?;
        templates.define("local", local);
        let exclusive = profile.exclusive.as_ref().map_or(Ok(false), |it| templates.holds(&it.to_string()))?;
        templates.define("store", store.describe());
        store.remember_secrets(&mut secrets);
        let setup = store.setup(&profile.stores, local)?;
        profile.settings.extend(setup.settings);
        profile.session.open.extend(setup.open);
        let total_memory = variant.total_memory.map(|size| size.as_u64());
        if total_memory.is_some() && !local {
            bail!(Unsupported("`total_memory` cannot limit a server: use `memory`".into()));
        }

        let defaults = if local { share::defaults(variant) } else { Variant::default() };
        let settings = open::settings(&profile, &connectors, options, (&defaults, variant), &templates, &mut secrets)?;
        // A server can have less than a switch asks for.
        let is_in_effect = |one: &Variant| local && open::has_switches(&profile, &settings, one, &templates);
        let share = Share::new(variant, &defaults, is_in_effect);
        let sql = Box::new(open::session_sql(&profile, &connectors, &settings, &templates)?);
        let analyze = variant.statistics.unwrap_or(options.analyze);
        let open = Open { settings, connection, sql, arrow_streams: true };
        Ok(Self {
            profile,
            connectors,
            options: options.clone(),
            open,
            templates,
            secrets,
            store: store.clone(),
            local,
            exclusive,
            analyze,
            total_memory,
            share,
        })
    }

    /// The process to start. Fails, with the remedy, if the engine is not installed.
    pub fn command(&self) -> Result<Command> {
        let mut command = program::command(&self.profile, &self.options)?;
        self.store.direct(&mut command);
        Ok(command)
    }

    /// Whether that process would be this program, serving the engine that is built into it.
    pub fn is_embedded(&self) -> bool {
        self.profile.is_embedded(&self.options)
    }

    pub fn open(&self) -> Open {
        self.open.clone()
    }

    /// The same message for a session that is to register `tables`, and must unregister them at its end.
    pub fn open_for(&self, tables: &[Table]) -> Result<Open, Failure> {
        let mut open = self.open();
        for table in tables {
            open.sql.unregister.extend(self.registrar().unregister(table).map_err(failure)?);
        }
        Ok(open)
    }

    /// The message that declares `table`. A failure's kind tells whether the engine cannot hold such a table.
    pub fn register(&self, table: &Table) -> Result<Register, Failure> {
        self.registrar().message(table).map_err(failure)
    }

    /// The message that follows [`Self::register`], if the engine needs a copy of the table's rows.
    pub fn load(&self, table: &Table) -> Result<Option<Load>, Failure> {
        self.registrar().load(table).map_err(failure)
    }

    /// Whether the rows are loaded into a server, where one copy can serve many processes.
    pub fn loads_into_server(&self) -> bool {
        self.profile.loads && !self.local
    }

    /// Makes the process work in the schema of `owner`, which it neither creates nor drops.
    pub fn join(&mut self, owner: &Self) {
        let (own, owners) = (&mut self.open.sql, &owner.open.sql);
        (own.enter, own.schema) = (owners.enter.clone(), owners.schema.clone());
        (own.open, own.close) = (Vec::new(), Vec::new());
    }

    fn registrar(&self) -> Registrar<'_> {
        let Self { profile, connectors, options, templates, store, analyze, .. } = self;
        Registrar { profile, connectors, options, templates, analyze: *analyze, is_metered: store.is_meter() }
    }

    /// The remedy, if the engine's `error` in opening or registering says that it lacks a connector.
    pub fn missing_connector(&self, error: &str) -> Option<String> {
        let is_said = |words: &str| self.templates.render(words, &context! {}).is_ok_and(|it| error.contains(&it));
        let mut signs = self.connectors.values().filter_map(|connector| connector.missing.as_ref());
        Some(signs.find(|missing| is_said(&missing.error))?.remedy.clone())
    }

    /// The query that counts the rows of a registered table.
    pub fn count_sql(&self, table: &str) -> String {
        format!("SELECT count(*) FROM {}", self.profile.quoting.identifier(table))
    }

    /// The folder name of this engine's own versions of queries.
    pub fn dialect(&self) -> &str {
        self.profile.dialect.as_deref().unwrap_or(&self.profile.name)
    }

    /// Whether the work is done by the started process and its children, so that their CPU time, their memory and this
    /// machine's page cache mean something.
    pub fn is_local(&self) -> bool {
        self.local
    }

    /// Whether the engine's server takes one session at a time.
    pub fn is_exclusive(&self) -> bool {
        self.exclusive
    }

    /// Whether the failure of a cancelled query shows that the engine has stopped it.
    pub fn confirms_cancel(&self) -> bool {
        !self.profile.unconfirmed_cancel
    }

    /// A hash of the program that would be started. `None` if there is none to start.
    pub fn program(&self) -> Option<String> {
        Some(build::fingerprint(&self.command().ok()?, self.options.path.as_deref()))
    }

    pub fn share(&self) -> Share {
        self.share
    }

    /// The limit of the cgroup in which the process is to start.
    pub fn total_memory(&self) -> Option<u64> {
        self.total_memory
    }

    /// What the engine said of itself, with a fingerprint in place of each value that is not known to be harmless.
    pub fn recorded(&mut self, opened: Opened) -> Opened {
        let record = |(name, value): (String, String)| {
            let value = self.store.without_meter(&value);
            let is_given_hidden = self.secrets.hides(&name) || self.redact(&value) != value;
            if !is_given_hidden && self.profile.public.has_setting(&name, &value) {
                return (self.redact(&name), value);
            }
            if is_secret_name(&name) {
                self.secrets.hide(&name, &value);
            } else {
                self.secrets.hide_tokens(&value);
            }
            (self.redact(&name), fingerprint(&name, &value))
        };
        let settings = opened.settings.into_iter().map(record).collect();
        Opened { engine_version: self.redact(&opened.engine_version), settings }
    }

    /// `text` without this engine's hidden values. Everything that an engine says goes through here before it is kept.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text)
    }
}

fn failure(error: anyhow::Error) -> Failure {
    match Unsupported::behind(&error) {
        Some(message) => Failure { kind: FailureKind::Unsupported, message },
        None => Failure { kind: FailureKind::Error, message: format!("{error:#}") },
    }
}
