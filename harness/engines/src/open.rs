//! The message that opens an engine: its connection, its settings and its session's statements.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_protocol::SessionSql;
use layoutbench_spec::{EngineOptions, Variant};
use minijinja::{Value, context};

use crate::connector::Connectors;
use crate::profile::Profile;
use crate::secrets::Secrets;
use crate::sql::Templates;
use crate::switches::Settings;

pub(crate) fn connection(
    profile: &Profile,
    options: &EngineOptions,
    secrets: &mut Secrets,
) -> Result<IndexMap<String, serde_json::Value>> {
    let defaults = profile.connection.iter().filter_map(|(name, setting)| Some((name, setting.as_ref()?)));
    let mut connection = IndexMap::new();
    for (name, setting) in defaults.chain(&options.connection) {
        connection.insert(name.clone(), secrets.reveal(name, setting)?);
    }
    for (name, value) in connection.iter().map(|(name, value)| (name, text(value))) {
        if !profile.public.has_option(name, &value) {
            secrets.hide(name, &value);
        }
    }
    connection.extend(options.path.as_deref().map(|path| ("path".to_owned(), path.into())));
    Ok(connection)
}

/// The settings of the `defaults`' switches, the profile's, the engine's, those of the `variant`'s switches, and then
/// its own. A later one wins.
pub(crate) fn settings(
    profile: &Profile,
    connectors: &Connectors,
    options: &EngineOptions,
    (defaults, variant): (&Variant, &Variant),
    templates: &Templates,
    secrets: &mut Secrets,
) -> Result<IndexMap<String, String>> {
    let mut settings = IndexMap::new();
    let mut common = profile.switches.choose_possible(defaults);
    common.push((&profile.settings, Value::UNDEFINED));
    // A connector's reason for refusing a switch is the more precise one, so it is asked first.
    let mut of_connectors = Vec::new();
    for connector in connectors.values() {
        common.push((&connector.settings, Value::UNDEFINED));
        of_connectors.extend(connector.switches.choose_listed(variant)?);
    }
    let switched = [profile.switches.choose(variant)?, of_connectors].concat();
    for (groups, own) in [(common, &options.settings), (switched, &variant.settings)] {
        apply(groups, &mut settings, templates, secrets)?;
        for (name, setting) in own {
            set_last(&mut settings, name.clone(), text(&secrets.reveal(name, setting)?));
        }
    }
    for (name, value) in &settings {
        if !profile.public.has_setting(name, value) {
            secrets.hide(name, value);
        }
        // A name cannot be quoted in every engine's SET statement.
        let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-:".contains(c));
        ensure!(plain, "`{name}` is not the name of a setting: use letters, digits and _ . - :");
    }
    Ok(settings)
}

/// Whether the switches of `variant` stand for some settings, and `settings` has them all.
pub(crate) fn has_switches(
    profile: &Profile,
    settings: &IndexMap<String, String>,
    variant: &Variant,
    templates: &Templates,
) -> bool {
    let mut wanted = IndexMap::new();
    let applied = apply(profile.switches.choose_possible(variant), &mut wanted, templates, &mut Secrets::default());
    applied.is_ok() && !wanted.is_empty() && wanted.iter().all(|(name, value)| settings.get(name) == Some(value))
}

/// Each group comes with the `value` for its templates.
fn apply(
    groups: Vec<(&Settings, Value)>,
    settings: &mut IndexMap<String, String>,
    templates: &Templates,
    secrets: &mut Secrets,
) -> Result<()> {
    for (group, value) in groups {
        let values = context! { value, settings => Value::from_pairs(settings.clone()) };
        for (name, setting) in group.iter().filter_map(|(name, setting)| Some((name, setting.as_ref()?))) {
            let value = templates.render(&text(&secrets.reveal(name, setting)?), &values)?;
            if !value.is_empty() {
                set_last(settings, templates.render(name, &values)?, value);
            }
        }
    }
    Ok(())
}

fn set_last(settings: &mut IndexMap<String, String>, name: String, value: String) {
    settings.shift_remove(&name);
    settings.insert(name, value);
}

pub(crate) fn session_sql(
    profile: &Profile,
    connectors: &Connectors,
    settings: &IndexMap<String, String>,
    templates: &Templates,
) -> Result<SessionSql> {
    let (given, nothing) = (&profile.session, &context! {});
    let mut set = IndexMap::new();
    if let Some(template) = &given.set {
        for (name, value) in settings {
            set.insert(name.clone(), templates.render(template, &context! { name, value })?);
        }
    }
    // What a variant leaves at the engine's default is worth recording too.
    let of_connectors = connectors.values().flat_map(|connector| connector.switches.setting_names());
    let switchable = templates.render_all(profile.switches.setting_names().chain(of_connectors), nothing)?;
    let watched: Vec<String> = settings.keys().cloned().chain(switchable).unique().collect();
    let read = watched.iter().map(|name| templates.render_all(&given.read, &context! { name })).flatten_ok();
    let open = given.open.iter().chain(connectors.values().flat_map(|connector| &connector.open));
    let close = given.close.iter().chain(connectors.values().flat_map(|connector| &connector.close));
    Ok(SessionSql {
        open: templates.render_all(open, nothing)?,
        enter: templates.render_all(&given.enter, nothing)?,
        schema: templates.render_all(&given.schema, nothing)?.pop(),
        shared: given.shared,
        set,
        absent: profile.absent.iter().map(|(name, value)| (name.clone(), value.to_string())).collect(),
        read: read.process_results(|queries| queries.unique().collect())?,
        watched,
        unregister: Vec::new(),
        close: templates.render_all(close, nothing)?,
        version: given.version.clone(),
        explain: given.explain.clone(),
    })
}

pub(crate) fn text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
