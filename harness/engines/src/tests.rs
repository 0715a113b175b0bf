use arrow::datatypes::{DataType, TimeUnit};
use clap::ValueEnum;
use layoutbench_protocol::{Column, FailureKind, Table};
use layoutbench_spec::{EngineOptions, Format, TableFormat, Variant, yaml};

use crate::{Launch, Resolved, Share, Store, check, list, resolve};

fn options(text: &str) -> EngineOptions {
    yaml::parse(text, "options").unwrap()
}

fn resolved(name: &str, engine: &str, variant: &str, format: Format) -> Resolved {
    resolve(
        name,
        &options(engine),
        &yaml::parse::<Variant>(variant, "variant").unwrap(),
        format,
        &[],
        &Store::default(),
    )
    .unwrap()
}

fn launch(name: &str, engine: &str, variant: &str) -> Box<Launch> {
    match resolved(name, engine, variant, Format::Parquet) {
        Resolved::Launch(launch) => launch,
        Resolved::Unsupported(reason) => panic!("{name} refuses {variant}: {reason}"),
    }
}

fn refusal(name: &str, engine: &str, variant: &str, format: Format) -> String {
    match resolved(name, engine, variant, format) {
        Resolved::Launch(_) => panic!("{name} accepts {variant}"),
        Resolved::Unsupported(reason) => reason,
    }
}

fn sales(location: &str) -> Table {
    let column = |name: &str, data_type| Column { name: name.to_owned(), data_type };
    Table {
        name: "sales".to_owned(),
        location: location.to_owned(),
        format: Format::Parquet,
        table_format: TableFormat::Hive,
        table_version: None,
        logged_location: None,
        columns: vec![column("day", DataType::Int32), column("net `\"paid", DataType::Decimal128(7, 2))],
        partition_keys: vec![column("day", DataType::Int32)],
        files_differ: false,
        files: Vec::new(),
    }
}

#[test]
fn every_profile_follows_or_refuses_every_switch() {
    let flags = ["min_max_skipping", "vectorized", "cost_based_optimizer", "statistics"];
    let mut variants: Vec<_> = flags.iter().flat_map(|flag| [true, false].map(|on| format!("{flag}: {on}"))).collect();
    variants.extend(["none", "prune", "full"].map(|level| format!("runtime_filters: {level}")));
    variants.extend(["threads: 2", "memory: 2GiB"].map(String::from));
    for engine in list().unwrap().iter().filter(|engine| engine.needs != Some("command")) {
        for (variant, &format) in itertools::iproduct!(&variants, Format::value_variants()) {
            let refused = match resolved(engine.name, "{}", variant, format) {
                Resolved::Launch(launch) => launch.register(&sales("/data/sales")).err().map(|failure| failure.message),
                Resolved::Unsupported(reason) => Some(reason),
            };
            let reason = refused.unwrap_or_default();
            assert!(!reason.contains("template"), "{} with {variant}: {reason}", engine.name);
            let is_generic = ["adbc", "flight-sql", "jdbc"].contains(&engine.name);
            assert!(is_generic || !reason.contains("no such switch"), "{}: {reason}", engine.name);
        }
    }
}

#[test]
fn local_engines_get_the_same_cores_and_memory() {
    let share = launch("datafusion", "{}", "{}").share();
    assert_eq!(share.cores, std::thread::available_parallelism().ok().map(usize::from));
    for engine in ["duckdb", "clickhouse", "spark", "datafusion-cli"] {
        assert_eq!(launch(engine, "{}", "{}").share(), share, "{engine}");
    }
    let heap = |engine, variant| launch("spark", engine, variant).open().settings["spark.driver.memory"].clone();
    assert_eq!(heap("{}", "{total_memory: 4GiB}"), "3072m");
    assert_eq!(heap("{}", "{memory: 1GiB}"), "1024m");
    assert_eq!(heap("{settings: {spark.driver.memory: 2g}}", "{}"), "2g");
}

#[test]
fn a_share_that_other_settings_override_is_not_claimed() {
    let own = launch("spark", "{settings: {spark.driver.memory: 2g}, connection: {master: 'local[999]'}}", "{}");
    assert_eq!((own.share(), own.open().settings["spark.master"].as_str()), (Share::default(), "local[999]"));
    assert_eq!(launch("postgres", "{}", "{threads: 64}").share(), Share::default());
    assert_eq!(launch("duckdb", "{settings: {threads: 7}}", "{threads: 1}").share().cores, Some(1));
}

#[test]
fn each_word_of_a_password_is_hidden() {
    let launch = launch("postgres", "{connection: {uri: 'host=db password=some plain words port=1 user=me'}}", "{}");
    assert_eq!(launch.redact(r#"missing "=" after "plain" or "words""#), r#"missing "=" after "***" or "***""#);
}

#[test]
fn what_an_engine_cannot_do_is_refused_with_the_reason() {
    assert_eq!(refusal("duckdb", "{}", "{}", Format::Orc), "duckdb reads no orc files");
    assert!(refusal("duckdb", "{}", "runtime_filters: prune", Format::Parquet).contains("use `full`"));
    assert!(refusal("trino", "{}", "min_max_skipping: false", Format::Orc).contains("ORC"));
    assert!(refusal("spark", "connection: {master: yarn}", "threads: 2", Format::Orc).contains("standalone"));
    assert!(refusal("mine", "command: ./mine", "threads: 2", Format::Orc).contains("no such switch"));

    let mut nested = sales("/data/sales");
    nested.columns[1].data_type = DataType::new_list(DataType::Duration(TimeUnit::Second), true);
    assert_eq!(launch("trino", "{}", "{}").register(&nested).unwrap_err().kind, FailureKind::Unsupported);
    assert!(launch("duckdb", "{}", "{}").register(&nested).is_ok());
}

/// An engine on a store, with its statements for a table there.
fn on_store(name: &str, store: &Store, table: &Table) -> Result<(Box<Launch>, String), String> {
    match resolve(name, &options("{}"), &Variant::default(), Format::Parquet, &[table.table_format], store).unwrap() {
        Resolved::Launch(launch) => {
            let register = launch.register(table).map_err(|failure| failure.message)?;
            let statements = [launch.open().sql.open, register.statements].concat().join("\n");
            Ok((launch, statements))
        }
        Resolved::Unsupported(reason) => Err(reason),
    }
}

#[test]
fn credentials_reach_no_setting_and_no_message() {
    let keys =
        [("AWS_ENDPOINT_URL", "http://store:9000"), ("AWS_ACCESS_KEY_ID", "ann"), ("AWS_SECRET_ACCESS_KEY", "s3'same")];
    let table = sales("s3://lake/a b/sales");
    let store = Store::of(&table.location, keys.map(|(name, value)| (name.to_owned(), value.to_owned())));
    for (name, expected) in [
        ("duckdb", "ENDPOINT 'store:9000'"),
        ("clickhouse", "'http://store:9000/lake/a%20b/sales/*=*/*'"),
        ("spark", "'s3a://lake/a b/sales'"),
        ("trino", "'s3a://lake/a b/sales'"),
    ] {
        let (launch, statements) = on_store(name, &store, &table).unwrap();
        assert!(statements.contains(expected), "{statements}");
        assert!(
            !launch.redact(&statements).contains("same") && !format!("{:?}", launch.open().settings).contains("same")
        );
    }
}

#[test]
fn a_store_or_naming_that_an_engine_cannot_read_is_refused() {
    let refusal = |name, store: &Store, table: &Table| on_store(name, store, table).err().unwrap();
    let on_hdfs = sales("hdfs://node:8020/sales");
    assert!(refusal("duckdb", &Store::of(&on_hdfs.location, []), &on_hdfs).contains("HDFS"));
    for (location, names) in [
        ("az://lake/sales", &["duckdb", "clickhouse", "datafusion-cli", "spark", "spark-thrift", "trino", "hive"][..]),
        ("gs://lake/sales", &["duckdb", "clickhouse", "datafusion-cli", "spark"]),
    ] {
        for name in names {
            assert!(refusal(name, &Store::of(location, []), &sales(location)).contains("`datafusion`"), "{name}");
        }
    }
    assert!(refusal("trino", &Store::meter(Default::default()), &sales("s3://a/sales")).contains("real store"));
    let hashed = Table { files: vec!["0a/day=1/part.parquet".to_owned()], ..sales("/data/sales") };
    for name in ["trino", "hive", "impala", "spark-thrift", "datafusion-cli"] {
        assert!(refusal(name, &Store::default(), &hashed).contains("hashed keys"), "{name}");
    }
}

#[test]
fn a_variant_wins_over_the_engines_settings() {
    let open = launch("duckdb", "settings: {threads: 3, a: 1}", "{threads: 2, settings: {a: it's}}").open();
    assert_eq!((&*open.settings["threads"], &*open.sql.set["a"]), ("2", "SET a = 'it''s'"));
}

#[test]
fn two_switches_can_share_a_setting() {
    let open = launch("duckdb", "{}", "{runtime_filters: none, cost_based_optimizer: false}").open();
    assert!(open.settings["disabled_optimizers"].starts_with("join_filter_pushdown,join_order"));
}

#[test]
fn only_a_local_master_makes_spark_local() {
    let (local, cluster) = (launch("spark", "{}", "threads: 2"), "connection: {master: 'spark://127.0.0.1:1'}");
    let cluster = launch("spark", cluster, "threads: 2");
    assert!(local.is_local() && !cluster.is_local());
    assert_eq!(local.open().settings["spark.master"], "local[2]");
    assert_eq!(cluster.open().settings["spark.cores.max"], "2");
    assert!(!cluster.open().settings.contains_key("spark.master"));
}

#[test]
fn names_and_paths_stay_text() {
    let statements = |name| launch(name, "{}", "{}").register(&sales(r"/o'n\e")).unwrap().statements.join("\n");
    let (trino, impala) = (statements("trino"), statements("impala"));
    assert!(trino.contains(r#""net `""paid" DECIMAL(7, 2)"#) && trino.contains(r"'file:///o''n\e'"), "{trino}");
    assert!(impala.contains(r#"`net ``"paid` DECIMAL(7, 2)"#) && impala.contains(r"'file:///o\'n\\e'"), "{impala}");
    let setting = resolve(
        "hive",
        &options("settings: {'a=1; drop': 1}"),
        &Variant::default(),
        Format::Orc,
        &[],
        &Store::default(),
    );
    assert!(setting.is_err_and(|error| error.to_string().contains("not the name of a setting")));
}

#[test]
fn a_server_gets_its_own_path_to_the_data() {
    let launch = launch("hive", "server_paths: {/mnt: 'hdfs:///all', /mnt/data: 'hdfs:///bench/'}", "{}");
    assert!(launch.register(&sales("/mnt/data/sales")).unwrap().statements[0].contains("'hdfs:///bench/sales'"));
    assert!(launch.register(&sales("/mntx/sales")).unwrap_err().message.contains("server_paths"));
}

#[test]
fn a_table_of_the_users_only_gets_a_view() {
    let launch = launch("trino", "{tables: {sales: prod.web.sales}, analyze: true}", "{}");
    let statements = launch.register(&sales("/data/sales")).unwrap().statements;
    assert_eq!(statements, [r#"CREATE VIEW "sales" AS SELECT "day", "net `""paid" FROM "prod"."web"."sales""#]);
    assert!(refusal("spark", "tables: {sales: a}", "statistics: false", Format::Orc).contains("as they are"));
    assert!(check("duckdb", &options("tables: {sales: other}")).is_err());
}

#[test]
fn each_launch_has_a_schema_of_its_own() {
    assert_ne!(launch("trino", "{}", "{}").open().sql.close, launch("trino", "{}", "{}").open().sql.close);
}

#[test]
fn credentials_reach_the_engine_and_not_the_record() {
    let launch = launch("trino", "connection: {password: it's me, user: {env: CARGO_PKG_NAME}}", "{}");
    assert_eq!(launch.open().connection["password"], "it's me");
    assert_eq!(launch.redact("layoutbench-engines gave it's me, or 'it''s me'"), "*** gave ***, or '***'");
    assert_eq!(self::launch("mine", "command: [./mine, --password, sesame]", "{}").redact("sesame?"), "***?");
}

#[test]
fn a_hidden_value_is_masked_in_parts_and_in_other_spellings() {
    let connection = r#"{header: "Authorization: Bearer opensesame", url: "x://ann:ab/c_d1e2f3@db/x?sig=a%2Bb", code: 4711,
                         pem: "first-line-1\nsecond-line-2", word: "süß\"er"}"#;
    let launch = launch("trino", &format!("connection: {connection}"), "{}");
    let said = r#"opensesame, ab/c_d1e2f3, a+b, a%2Bb, 4711, second-line-2, s\u00fc\u00df\"er"#;
    assert_eq!(launch.redact(said), ["***"; 7].join(", "));
}

#[test]
fn short_and_harmless_values_leave_messages_whole() {
    let launch = launch("trino", "{connection: {host: db.test, port: 8443, a: e, b: 1, c: able, pin: 12}}", "{}");
    let message = "line 1: table 'e' at db.test:8443 has 12 rows";
    assert_eq!(launch.redact(message), message);
    assert_eq!(launch.redact("pin=12 b=1 able"), "pin=*** b=*** ***");
}

#[test]
fn mistakes_name_their_remedy() {
    let error = |name, text| format!("{:#}", check(name, &options(text)).unwrap_err());
    assert!(error("dukdb", "{}").contains("did you mean `duckdb`"));
    assert!(error("command", "{}").contains("needs a `command`"));
    assert!(launch("datafusion-cli", "{}", "{}").command().unwrap_err().to_string().contains("`path`"));
    let missing = launch("datafusion-cli", "path: /no/such/program", "{}").command();
    assert!(missing.unwrap_err().to_string().contains("does not exist"));
}

#[test]
fn a_users_profile_extends_a_built_in_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = options("profile: mine.yaml");
    options.anchor(folder.path());
    let file = folder.path().join("mine.yaml");

    std::fs::write(&file, "extends: trino\nsettings: {a: 1}\nswiches: {}").unwrap();
    let error = format!("{:#}", check("mine", &options).unwrap_err());
    assert!(error.contains("line 3") && error.contains("`switches`"), "{error}");

    std::fs::write(&file, "extends: trino\nsettings: {a: 1}").unwrap();
    let Ok(Resolved::Launch(launch)) =
        resolve("mine", &options, &Variant::default(), Format::Orc, &[], &Store::default())
    else {
        panic!()
    };
    assert!(["a", "hive.orc_use_column_names"].iter().all(|name| launch.open().settings.contains_key(*name)));
    assert_eq!(launch.dialect(), "trino");
}

const LOGS: [TableFormat; 2] = [TableFormat::Delta, TableFormat::Iceberg];

fn logged(table_format: TableFormat, location: &str) -> Table {
    let version = if table_format == TableFormat::Delta { "7" } else { "metadata/v7.metadata.json" };
    Table { table_format, table_version: Some(version.to_owned()), ..sales(location) }
}

fn with_connector(name: &str, engine: &str, variant: &str, table_format: TableFormat) -> Result<Box<Launch>, String> {
    let variant = yaml::parse::<Variant>(variant, "variant").unwrap();
    match resolve(name, &options(engine), &variant, Format::Parquet, &[table_format], &Store::default()).unwrap() {
        Resolved::Launch(launch) => Ok(launch),
        Resolved::Unsupported(reason) => Err(reason),
    }
}

#[test]
fn a_table_with_a_log_is_read_at_its_version_and_never_as_files() {
    for table in LOGS.map(|format| logged(format, "/o'ne/sales")) {
        for name in ["duckdb", "clickhouse", "spark", "trino"] {
            let (_, statements) = on_store(name, &Store::default(), &table).unwrap();
            let has_version = ["= 7", "'7'", "<> 7", "v7.metadata.json'"].iter().any(|it| statements.contains(it));
            assert!(has_version && !statements.contains("o'ne"), "{statements}");
            assert!(launch(name, "{}", "{}").register(&table).is_err(), "{name}");
        }
        for name in ["hive", "impala", "jdbc", "spark-thrift", "datafusion-cli"] {
            assert!(on_store(name, &Store::default(), &table).err().unwrap().contains("use the engine"), "{name}");
        }
        let own = with_connector("mine", "command: ./mine", "{}", table.table_format);
        assert!(own.err().unwrap().contains("`table_formats`"));
    }
}

#[test]
fn behind_the_meter_no_engine_follows_icebergs_paths() {
    let (meter, table) = (Store::meter(Default::default()), logged(TableFormat::Iceberg, "s3://a/sales"));
    assert!(on_store("duckdb", &meter, &table).unwrap().1.contains("allow_moved_paths"));
    assert!(on_store("spark", &meter, &table).err().unwrap().contains("real store"));
    let trino = with_connector("trino", "server_paths: {/mnt: 's3://b'}", "{}", TableFormat::Iceberg).unwrap();
    let refusal = trino.register(&logged(TableFormat::Iceberg, "/mnt/sales")).unwrap_err();
    assert_eq!(refusal.kind, FailureKind::Unsupported);
}

#[test]
fn trino_neither_drops_nor_analyses_a_table_with_a_log() {
    for format in LOGS {
        let (table, launch) =
            (logged(format, "/sales"), with_connector("trino", "analyze: true", "{}", format).unwrap());
        assert!(!launch.register(&table).unwrap().statements.concat().contains("ANALYZE"));
        let sql = launch.open_for(&[table]).unwrap().sql;
        assert!(sql.unregister[0].contains("unregister_table"));
        assert!(sql.close[1].ends_with(&format!("_{format} RESTRICT")), "{:?}", sql.close);
    }
}

#[test]
fn a_switch_reaches_the_connector_or_is_refused() {
    let settings = |name, variant, format| with_connector(name, "{}", variant, format).unwrap().open().settings;
    let trino = settings("trino", "{runtime_filters: prune, statistics: false}", TableFormat::Iceberg);
    assert_eq!(
        (&*trino["iceberg.dynamic_filtering_wait_timeout"], &*trino["iceberg.statistics_enabled"]),
        ("10s", "false")
    );
    assert_eq!(
        settings("spark", "min_max_skipping: false", TableFormat::Delta)["spark.databricks.delta.stats.skipping"],
        "false"
    );
    for name in ["duckdb", "clickhouse", "spark", "trino"] {
        assert!(with_connector(name, "{}", "min_max_skipping: false", TableFormat::Iceberg).is_err(), "{name}");
    }
}

#[test]
fn a_missing_connector_is_told_from_other_errors() {
    let launch = with_connector("trino", "connection: {delta_catalog: lake}", "{}", TableFormat::Delta).unwrap();
    assert!(launch.missing_connector("line 1:1: Catalog 'lake' does not exist").unwrap().contains("`delta_catalog`"));
    assert_eq!(launch.missing_connector("line 1:1: Catalog 'hive' does not exist"), None);
}
