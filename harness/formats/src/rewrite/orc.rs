//! Merges ORC through Arrow batches that hold the stored values: timestamps are neither narrowed nor shifted.

use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use arrow::compute::{SortColumn, SortOptions, concat_batches};
use itertools::Itertools;
use layoutbench_orc::proto::stream::Kind as StreamKind;
use layoutbench_orc::proto::r#type::Kind as TypeKind;
use layoutbench_orc::proto::{self, CompressionKind, StripeFooter};
use layoutbench_orc::{Decoder, Encoder, FormatVersion, Tail, Timestamps};
use layoutbench_parquet::{Unsupported, tells_of_origin};
use layoutbench_spec::{Codec, Format};
use layoutbench_storage::Reader as Source;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::bloom_filters::BloomFilters;
use super::fingerprint::Fingerprint;
use super::kind::{self, Identity, Kind, Outline, Rewrite, SortKey, Storage, sort_columns};
use super::{Origin, Traits};
use crate::Signs;
use crate::rows::{Rows, Slice};
use crate::write::{Group, Template, orc_compression};

const BATCH_ROWS: usize = 1 << 16;

pub struct Footer {
    tail: Tail,
    stripes: Vec<StripeFooter>,
    /// The zone that the writer counted timestamps in, if the file has any.
    zone: Option<String>,
}

impl Footer {
    /// A hash of all that gives the values their meaning, apart from the zone.
    fn family(&self) -> u128 {
        let (footer, mut hasher) = (&self.tail.footer, Xxh3::new());
        (footer.calendar.unwrap_or(0), footer.types.len()).hash(&mut hasher);
        for column in &footer.types {
            // Some writers give every type a length and digits.
            let size = match column.kind() {
                TypeKind::Decimal => (column.precision(), column.scale()),
                TypeKind::Char | TypeKind::Varchar => (column.maximum_length(), 0),
                _ => (0, 0),
            };
            (column.kind.unwrap_or(0), size, &column.subtypes, &column.field_names, attributes(column))
                .hash(&mut hasher);
        }
        self.meaningful_keys().for_each(|pair| pair.hash(&mut hasher));
        hasher.digest128()
    }

    fn keys(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.tail.footer.metadata.iter().map(|item| (item.name(), item.value()))
    }

    fn meaningful_keys(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.keys().filter(|(key, _)| !tells_of_origin(key)).sorted()
    }

    /// The columns that can have a bloom filter, each with its id.
    fn hashable_columns(&self) -> Vec<(usize, &str)> {
        let types = &self.tail.footer.types;
        let with_id = |(position, name): (usize, _)| (types[0].subtypes[position] as usize, name);
        let columns = kind::Footer::sortable_columns(self).into_iter().map(with_id);
        columns.filter(|(id, _)| types[*id].kind() != TypeKind::Boolean).collect()
    }

    fn describe(&self, id: u32) -> String {
        let column = &self.tail.footer.types[id as usize];
        let name = column.kind().as_str_name().to_lowercase();
        let mut children = column.subtypes.iter().enumerate().map(|(at, &child)| match column.field_names.get(at) {
            Some(field) => format!("{field} {}", self.describe(child)),
            None => self.describe(child),
        });
        let name = match column.kind() {
            TypeKind::Struct if id == 0 => children.join(", "),
            TypeKind::Struct | TypeKind::List | TypeKind::Map | TypeKind::Union => {
                format!("{name}({})", children.join(", "))
            }
            TypeKind::Decimal => format!("{name}({},{})", column.precision(), column.scale()),
            TypeKind::Char | TypeKind::Varchar => format!("{name}({})", column.maximum_length()),
            _ => name,
        };
        attributes(column).into_iter().fold(name, |name, (key, value)| format!("{name} with {key}={value}"))
    }
}

fn attributes(column: &proto::Type) -> Vec<(&str, &str)> {
    column.attributes.iter().map(|pair| (pair.key(), pair.value())).sorted().collect()
}

impl kind::Footer for Footer {
    fn read(source: &Source) -> Result<Self> {
        let tail = Tail::read(source)?;
        ensure!(tail.footer.encryption.is_none(), Unsupported("it is encrypted".to_owned()));
        let stripes: Vec<_> =
            (0..tail.footer.stripes.len()).map(|stripe| tail.stripe_footer(source, stripe)).try_collect()?;
        let has_timestamps = tail.footer.types.iter().any(|column| column.kind() == TypeKind::Timestamp);
        let mut zones = stripes.iter().filter(|_| has_timestamps).map(|stripe| &stripe.writer_timezone);
        ensure!(zones.clone().all_equal(), Unsupported("its stripes were written in different time zones".to_owned()));
        let zone = zones.next().cloned().flatten();
        Ok(Self { tail, stripes, zone })
    }

    fn outline(&self) -> Outline {
        let footer = &self.tail.footer;
        let rows = footer.number_of_rows();
        let storage = Storage {
            codec: self.tail.postscript.compression() as u64,
            zone: xxh3_64(self.zone.as_deref().unwrap_or_default().as_bytes()),
        };
        // The statistics give the length of all the strings, where the size of the file says little.
        let text = footer.statistics.iter().map(|column| {
            let strings = column.string_statistics.as_ref().map_or(0, |strings| strings.sum());
            let binaries = column.binary_statistics.as_ref().map_or(0, |binaries| binaries.sum());
            (strings.max(binaries) as u64).saturating_add(column.number_of_values().saturating_mul(8))
        });
        let least = rows.saturating_mul(footer.types.len() as u64 * 8);
        Outline {
            identity: Identity { format: Format::Orc, family: self.family(), storage: (rows > 0).then_some(storage) },
            rows,
            groups: self.stripes.len(),
            decoded_size: text.fold(0, u64::saturating_add).max(least) as usize,
        }
    }

    fn codec(&self) -> String {
        self.tail.postscript.compression().as_str_name().to_lowercase()
    }

    fn schema(&self) -> String {
        self.describe(0)
    }

    fn catalog_signs(&self) -> Signs {
        Signs::of_orc(&self.tail)
    }

    fn traits(&self, rewrite: &Rewrite) -> Traits {
        let footer = &self.tail.footer;
        let root = &footer.types[0];
        let columns = root.field_names.iter().zip(&root.subtypes).map(|(name, &id)| (name.clone(), self.describe(id)));
        let key =
            |(key, value): (&str, &[u8])| (format!("the footer key `{key}`"), format!("\"{}\"", value.escape_ascii()));
        let mut facts = self.meaningful_keys().map(key).collect_vec();
        facts.push(("their calendar".to_owned(), footer.calendar().as_str_name().to_lowercase()));
        facts.push(("the attributes of their rows".to_owned(), format!("{:?}", attributes(root))));
        let mut storage = Vec::new();
        storage.extend(self.zone.clone().map(|zone| ("the time zone of their writers".to_owned(), zone)));
        if rewrite.codec.is_none() {
            storage.push(("their codec".to_owned(), self.codec()));
        }
        Traits { format: Format::Orc, columns: columns.collect(), facts, storage }
    }

    fn newer_reader_for(&self, codec: Codec) -> Option<&'static str> {
        match orc_compression(codec) {
            same if same == self.tail.postscript.compression() => None,
            CompressionKind::Lz4 => Some("ORC with lz4 needs ORC 1.2 or later: Hive 2.1 cannot read it"),
            CompressionKind::Zstd => Some("ORC with zstd needs ORC 1.6 or later: Hive 3 and Spark 3.1 cannot read it"),
            _ => None,
        }
    }

    fn sortable_columns(&self) -> Vec<(usize, &str)> {
        let types = &self.tail.footer.types;
        let is_nested = |id: u32| {
            matches!(types[id as usize].kind(), TypeKind::Struct | TypeKind::List | TypeKind::Map | TypeKind::Union)
        };
        let columns = types[0].subtypes.iter().zip(&types[0].field_names).enumerate();
        columns.filter(|(_, (id, _))| !is_nested(**id)).map(|(position, (_, name))| (position, name.as_str())).collect()
    }

    /// ORC has no place for one.
    fn declared_order(&self) -> Vec<SortKey> {
        Vec::new()
    }
}

pub struct Orc {
    decoder: Decoder,
    /// The codec and block size that `decoder` is for.
    framing: (Option<i32>, Option<u64>),
    options: layoutbench_orc::Options,
    origin: Arc<Origin>,
    /// By column id.
    bloom_filters: BloomFilters,
    keys: Vec<(usize, SortOptions)>,
}

/// Exactly one, once they are sealed.
pub struct Batches(Vec<RecordBatch>);

impl Rows for Batches {
    fn count(&self) -> usize {
        self.0.iter().map(RecordBatch::num_rows).sum()
    }

    fn bytes(&self, rows: Range<usize>) -> u64 {
        self.0[0].bytes(rows)
    }
}

fn batches(slices: &[Slice<Batches>]) -> Vec<RecordBatch> {
    slices.iter().map(|Slice { rows, range }| rows.0[0].slice(range.start, range.len())).collect()
}

impl Orc {
    fn encoder(&self) -> Result<Encoder> {
        let ids = (0..self.options.types.as_ref().map_or(0, Vec::len)).filter(|&id| self.bloom_filters.is_wanted(id));
        let options =
            layoutbench_orc::Options { bloom_filter_ids: ids.map(|id| id as u32).collect(), ..self.options.clone() };
        Encoder::new(&self.decoder.schema(), &options)
    }

    fn stripe(&self, batches: &[RecordBatch]) -> Result<Group> {
        Ok(Group::Orc(Box::new(self.encoder()?.encode_stripe(batches)?)))
    }
}

impl Kind for Orc {
    const FORMAT: Format = Format::Orc;
    type Footer = Footer;
    type Rows = Batches;

    fn new(input: &Footer, rewrite: &Rewrite) -> Result<Self> {
        let Tail { postscript, footer, .. } = &input.tail;
        let is_unsized = |column: &proto::Type| column.kind() == TypeKind::Decimal && column.precision() == 0;
        ensure!(!footer.types.iter().any(is_unsized), "its decimals, from Hive 0.11, have no fixed scale");
        let decoder = Decoder::new(&input.tail, None, Timestamps::Stored)?;
        let keys = sort_columns(&rewrite.keys, input)?;
        let options = layoutbench_orc::Options {
            compression: rewrite.codec.map_or(postscript.compression(), orc_compression),
            types: Some(footer.types.clone()),
            metadata: footer.metadata.clone(),
            calendar: footer.calendar.map(|_| footer.calendar()),
            timezone: input.zone.clone(),
            // Whoever reads all the inputs reads this one.
            writer_version: Some(postscript.writer_version()),
            format_version: FormatVersion::from_numbers(&postscript.version),
            ..Default::default()
        };
        let bloom_filters = BloomFilters::new(rewrite, footer.types.len(), &input.hashable_columns())?;
        let origin = Arc::new(Origin::new(input.keys().filter(|(key, _)| tells_of_origin(key))));
        let orc = Self { decoder, framing: framing(&input.tail), options, origin, bloom_filters, keys };
        orc.encoder()?;
        Ok(orc)
    }

    fn no_rows(&self) -> Batches {
        Batches(Vec::new())
    }

    fn read(&self, source: &Source, footer: &Footer, stripe: usize, rows: &mut Batches) -> Result<()> {
        self.origin.compare(|key| footer.keys().find(|(name, _)| *name == key).map(|(_, value)| value));
        let streams = footer.stripes[stripe].streams.iter();
        streams
            .filter(|stream| matches!(stream.kind(), StreamKind::BloomFilter | StreamKind::BloomFilterUtf8))
            .for_each(|stream| self.bloom_filters.found(stream.column() as usize));
        let other =
            (framing(&footer.tail) != self.framing).then(|| Decoder::new(&footer.tail, None, Timestamps::Stored));
        let other = other.transpose()?;
        let mut batches = other.as_ref().unwrap_or(&self.decoder).stripe(
            source,
            &footer.tail,
            stripe,
            &footer.stripes[stripe],
            None,
            BATCH_ROWS,
        )?;
        batches.try_for_each(|batch| batch.map(|batch| rows.0.push(batch)))
    }

    fn memory(rows: &Batches) -> usize {
        rows.0.iter().flat_map(RecordBatch::columns).map(|column| column.get_buffer_memory_size()).sum()
    }

    fn seal(&self, rows: Batches) -> Result<Batches> {
        Ok(Batches(vec![concat_batches(&self.decoder.schema(), &rows.0)?]))
    }

    fn fingerprint(&self, rows: &Batches) -> Result<Fingerprint> {
        Fingerprint::of_batch(&rows.0[0])
    }

    fn template(&self) -> Result<Template> {
        Ok(Template::orc(self.encoder()?).with_origin(&self.origin))
    }

    fn encode(&self, slices: &[Slice<Batches>]) -> Result<Group> {
        self.stripe(&batches(slices))
    }

    fn to_arrow(&self, slices: &[Slice<Batches>]) -> Result<RecordBatch> {
        Ok(concat_batches(&self.decoder.schema(), &batches(slices))?)
    }

    fn sort_keys(&self, rows: &RecordBatch) -> Vec<SortColumn> {
        let key = |&(position, direction): &(usize, SortOptions)| SortColumn {
            values: rows.column(position).clone(),
            options: Some(direction),
        };
        self.keys.iter().map(key).collect()
    }

    fn encode_arrow(&self, slices: &[Slice<RecordBatch>]) -> Result<Group> {
        self.stripe(&slices.iter().map(Slice::batch).collect_vec())
    }
}

fn framing(tail: &Tail) -> (Option<i32>, Option<u64>) {
    (tail.postscript.compression, tail.postscript.compression_block_size)
}
