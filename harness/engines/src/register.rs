//! The statements that declare a table to an engine.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::datatypes::{DataType, Field, Schema};
use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_protocol::{ArrowRows, Column, Load, Register, Table};
use layoutbench_spec::EngineOptions;
use layoutbench_storage::split_scheme;
use layoutbench_tables::hive;
use minijinja::value::merge_maps;
use minijinja::{Value, context};

use crate::connector::{Connector, Connectors};
use crate::profile::Profile;
use crate::sql::{Templates, Unsupported};

pub(crate) struct Registrar<'a> {
    pub profile: &'a Profile,
    pub connectors: &'a Connectors,
    pub options: &'a EngineOptions,
    pub templates: &'a Templates,
    pub analyze: bool,
    pub is_metered: bool,
}

impl Registrar<'_> {
    pub fn message(&self, table: &Table) -> Result<Register> {
        if let Some(existing) = self.options.tables.get(&table.name) {
            // The table is the user's, so it is neither repaired nor analysed.
            let source = existing.split('.').map(|part| self.profile.quoting.identifier(part)).join(".");
            let values = context! { source, ..self.describe(table)? };
            let statements = self.templates.render_all(&self.profile.register.view, &values)?;
            return Ok(Register { table: table.clone(), statements });
        }
        if self.profile.loads {
            let is_plain_folder = table.table_format.is_hive() && split_scheme(&table.location).is_none();
            ensure!(is_plain_folder, Unsupported("rows are loaded only from Hive folders on this machine".to_owned()));
            let statements = self.templates.render_all(&self.profile.register.table, &self.loaded(table)?)?;
            return Ok(Register { table: table.clone(), statements });
        }
        let mut seen = table.clone();
        if self.is_mapped(table) {
            seen.location = server_path(&table.location, &self.options.server_paths)?;
        }
        let is_moved = self.is_metered || seen.location.trim_start_matches("file://") != table.location;
        let place = context! {
            location => &seen.location,
            url => url(&seen.location, self.is_mapped(table)),
            moved => is_moved,
        };
        let statements = match self.connector(table)? {
            Some(connector) => self.declare_log(table, connector, place)?,
            None => self.declare_files(table, place)?,
        };
        Ok(Register { table: seen, statements })
    }

    /// `None` if the engine reads the table's files, or has the table already.
    pub fn load(&self, table: &Table) -> Result<Option<Load>> {
        if !self.profile.loads || self.options.tables.contains_key(&table.name) {
            return Ok(None);
        }
        let fields = table.columns.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true));
        let no_rows = ArrowRows { schema: Arc::new(Schema::new(fields.collect_vec())), batches: Vec::new() };
        Ok(Some(Load {
            table: table.clone(),
            arrow_schema: no_rows.to_base64()?,
            exists: self.profile.register.table.is_some(),
            // Always, because a database that collected statistics by itself would change its plans within a run.
            statements: self.templates.render_all(&self.profile.register.analyze, &self.loaded(table)?)?,
        }))
    }

    fn loaded(&self, table: &Table) -> Result<Value> {
        Ok(merge_maps([self.source(&table.name), self.describe(table)?]))
    }

    /// The statement that takes `table` out of the engine's catalog, if closing the session does not.
    pub fn unregister(&self, table: &Table) -> Result<Vec<String>> {
        let is_users_own = self.options.tables.contains_key(&table.name);
        match self.connector(table)? {
            Some(connector) if !is_users_own => {
                self.templates.render_all(&connector.unregister, &self.source(&hidden_name(table)))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn is_mapped(&self, table: &Table) -> bool {
        !self.options.server_paths.is_empty() && split_scheme(&table.location).is_none()
    }

    /// `None` for Hive folders. A table with a log is never declared as its files, of which some can be dead.
    fn connector(&self, table: &Table) -> Result<Option<&Connector>> {
        if table.table_format.is_hive() {
            return Ok(None);
        }
        let connector = self.connectors.get(&table.table_format);
        connector.map(Some).with_context(|| format!("the engine was not set up for {}", table.table_format.title()))
    }

    fn source(&self, source_name: &str) -> Value {
        context! { source => self.profile.quoting.identifier(source_name), source_name }
    }

    fn declare_log(&self, table: &Table, connector: &Connector, place: Value) -> Result<Vec<String>> {
        let version = table.table_version.as_ref().context("the table's version is not known")?;
        let log = context! { version, logged_location => table.logged_location.clone() };
        let values = merge_maps([log, self.source(&hidden_name(table)), place, self.describe(table)?]);
        self.templates.render_all(&connector.register, &values)
    }

    fn declare_files(&self, table: &Table, place: Value) -> Result<Vec<String>> {
        let steps = &self.profile.register;
        let partitioned = !table.partition_keys.is_empty();
        // Catalogs put the keys last and show all of them, and queries must see the same table in every layout.
        // Nor do they take a dot in a table's name.
        let needs_view = (partitioned || table.name.contains('.')) && steps.view.is_some();
        let source_name = if needs_view { hidden_name(table) } else { table.name.clone() };
        let values = context! {
            files => table.files.clone(),
            files_differ => table.files_differ,
            prefixes => table.prefixes().into_iter().map(str::to_owned).collect_vec(),
            ..merge_maps([self.source(&source_name), place, self.describe(table)?])
        };
        let mut statements = Vec::new();
        let mut add = |step: &Option<String>, due: bool, values: &Value| -> Result<()> {
            statements.extend(self.templates.render_all(step.iter().filter(|_| due), values)?);
            Ok(())
        };
        add(&steps.table, true, &values)?;
        add(&steps.partitions, partitioned, &values)?;
        for key in values.get_attr("keys")?.try_iter()? {
            add(&steps.each_key, true, &context! { key, ..values.clone() })?;
        }
        add(&steps.analyze, self.analyze, &values)?;
        add(&steps.view, needs_view, &values)?;
        Ok(statements)
    }

    fn describe(&self, table: &Table) -> Result<Value> {
        let is_key = |column: &Column| table.partition_keys.iter().any(|key| key.name == column.name);
        let describe = |column: &Column| -> Result<Value> {
            let (sql_type, arrow_type) = (self.sql_type(&column.data_type)?, column.data_type.to_string());
            // Some engines do not decode a key's name in the names of its folders.
            let listed_name = if is_key(column) { hive::escape(&column.name) } else { column.name.clone() };
            Ok(context! { name => &column.name, listed_name, sql_type, arrow_type, is_key => is_key(column) })
        };
        let columns: Vec<Value> = table.columns.iter().map(describe).try_collect()?;
        let stored: Vec<Value> = table.columns.iter().filter(|column| !is_key(column)).map(describe).try_collect()?;
        let keys: Vec<Value> = table.partition_keys.iter().map(describe).try_collect()?;
        Ok(context! { name => &table.name, format => table.format.to_string(), columns, stored, keys })
    }

    /// The type as the engine declares it, so that it can hold NULL.
    fn sql_type(&self, data_type: &DataType) -> Result<Option<String>> {
        let Some(bare) = self.bare_type(data_type)? else { return Ok(None) };
        match self.profile.types.get("nullable") {
            Some(template) if !data_type.is_nested() => self.templates.render(template, &context! { bare }).map(Some),
            _ => Ok(Some(bare)),
        }
    }

    fn bare_type(&self, data_type: &DataType) -> Result<Option<String>> {
        use DataType::*;
        let mut parameters = context! {};
        let (kind, standard) = match data_type {
            Dictionary(_, values) => return self.bare_type(values),
            Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal128(precision, scale) => {
                parameters = context! { precision => *precision, scale => *scale };
                ("decimal", Some("DECIMAL({{ precision }}, {{ scale }})"))
            }
            Boolean => ("boolean", Some("BOOLEAN")),
            Int8 => ("int8", Some("TINYINT")),
            Int16 => ("int16", Some("SMALLINT")),
            Int32 => ("int32", Some("INTEGER")),
            Int64 => ("int64", Some("BIGINT")),
            UInt8 => ("uint8", None),
            UInt16 => ("uint16", None),
            UInt32 => ("uint32", None),
            UInt64 => ("uint64", None),
            Float32 => ("float32", Some("REAL")),
            Float64 => ("float64", Some("DOUBLE")),
            Utf8 | LargeUtf8 | Utf8View => ("text", Some("VARCHAR")),
            Binary | LargeBinary | BinaryView => ("binary", Some("VARBINARY")),
            FixedSizeBinary(length) => {
                parameters = context! { length => *length };
                ("fixed_binary", None)
            }
            Date32 => ("date", Some("DATE")),
            Timestamp(_, None) => ("timestamp", Some("TIMESTAMP")),
            Timestamp(_, Some(_)) => ("instant", None),
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
                let Some(item) = self.sql_type(item.data_type())? else { return Ok(None) };
                parameters = context! { item };
                ("list", None)
            }
            Map(entries, _) if let Struct(pair) = entries.data_type() => {
                let (key, value) = (self.bare_type(pair[0].data_type())?, self.sql_type(pair[1].data_type())?);
                let Some((key, value)) = key.zip(value) else { return Ok(None) };
                parameters = context! { key, value };
                ("map", None)
            }
            Struct(fields) => {
                let mut described = Vec::new();
                for field in fields {
                    let Some(sql_type) = self.sql_type(field.data_type())? else { return Ok(None) };
                    described.push(context! { name => field.name(), sql_type });
                }
                parameters = context! { fields => described };
                ("struct", None)
            }
            _ => return Ok(None),
        };
        let template = self.profile.types.get(kind).map(String::as_str).or(standard);
        template.map(|template| self.templates.render(template, &parameters)).transpose()
    }
}

/// The name of a table that queries see only through a view.
fn hidden_name(table: &Table) -> String {
    format!("{}__files", table.name.replace('.', "__"))
}

fn url(location: &str, is_mapped: bool) -> String {
    match split_scheme(location) {
        // A cluster would look for a bare path on its default file system.
        None if location.starts_with('/') => format!("file://{location}"),
        // Hadoop's name for S3. A URL from `server_paths` stays as the user wrote it.
        Some(("s3", rest)) if !is_mapped => format!("s3a://{rest}"),
        _ => location.to_owned(),
    }
}

/// Where a server sees the local folder `location`. The innermost of `paths` that holds it decides.
fn server_path(location: &str, paths: &IndexMap<String, String>) -> Result<String> {
    let real = |path: &str| Path::new(path).canonicalize().unwrap_or_else(|_| path.into());
    let location = real(location);
    let (rest, remote) = (paths.iter())
        .filter_map(|(local, remote)| Some((location.strip_prefix(real(local)).ok()?, remote)))
        .min_by_key(|(rest, _)| rest.as_os_str().len())
        .with_context(|| format!("{} is in none of the folders of `server_paths`", location.display()))?;
    Ok(format!("{}/{}", remote.trim_end_matches('/'), rest.display()).trim_end_matches('/').to_owned())
}
