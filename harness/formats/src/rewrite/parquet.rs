//! Merges Parquet as physical values and levels, so that every type survives as it is.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::RecordBatch;
use arrow::compute::{SortColumn, SortOptions};
use itertools::Itertools;
use layoutbench_orc::catch_panic;
use layoutbench_parquet::{
    Chunk, Codec, Column, EncodedChunk, Footer, Leaf, Order, Run, Schema, Unsupported, decode_chunk, encode_chunk,
};
use layoutbench_spec::Format;
use layoutbench_storage::Reader as Source;
use parquet::file::metadata::SortingColumn;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::bloom_filters::BloomFilters;
use super::fingerprint::Fingerprint;
use super::kind::{self, Identity, Kind, Outline, Rewrite, SortKey, Storage, sort_columns};
use super::{Origin, Traits, leaves};
use crate::Signs;
use crate::rows::{Rows, Slice};
use crate::write::{Group, Template};

/// Row groups of at least this many bytes have their columns decoded side by side.
const PARALLEL_BYTES: usize = 2 << 20;

thread_local! {
    static PAGE: RefCell<Vec<u8>> = RefCell::default();
}

impl kind::Footer for Footer {
    fn read(source: &Source) -> Result<Self> {
        catch_panic(|| Self::read(source.size(), |range| source.read(range)))
    }

    fn outline(&self) -> Outline {
        let chunks = self.groups.iter().flat_map(|group| &group.chunks);
        let codec = self.codecs().map(|codecs| xxh3_64(&codecs.map(|codec| codec as u8).collect_vec()));
        let storage = codec.map(|codec| Storage { codec, zone: 0 });
        Outline {
            identity: Identity { format: Format::Parquet, family: self.schema.family, storage },
            rows: self.groups.iter().map(|group| group.rows as u64).sum(),
            groups: self.groups.len(),
            decoded_size: chunks.map(decoded_size).fold(0, usize::saturating_add),
        }
    }

    fn codec(&self) -> String {
        self.codecs().map_or_else(|| Codec::None.to_string(), |codecs| codecs.unique().join("+"))
    }

    fn schema(&self) -> String {
        self.schema.to_string()
    }

    fn catalog_signs(&self) -> Signs {
        Signs::of_parquet(&self.schema)
    }

    fn traits(&self, rewrite: &Rewrite) -> Traits {
        let codecs = self.schema.leaves.iter().zip(self.codecs().into_iter().flatten());
        let codec = |(leaf, codec): (&Leaf, Codec)| {
            (format!("the codec of column `{}`", leaf.descriptor.path().string()), codec.to_string())
        };
        Traits {
            format: Format::Parquet,
            columns: self.schema.column_types().to_vec(),
            facts: self.schema.facts().to_vec(),
            storage: if rewrite.codec.is_some() { Vec::new() } else { codecs.map(codec).collect() },
        }
    }

    fn newer_reader_for(&self, codec: layoutbench_spec::Codec) -> Option<&'static str> {
        let is_known = self.codecs()?.any(|old| old.replaced_by(codec) == old);
        match Codec::from(codec) {
            _ if is_known => None,
            Codec::Zstd => {
                Some("Parquet with zstd needs parquet-mr 1.10 or later: Hive 2 and Spark 2.3 cannot read it")
            }
            Codec::Lz4 => Some(
                "Parquet with lz4 is LZ4_RAW, which needs parquet-mr 1.13 or later: Hive 3, Spark 3.4 and Trino 434 \
                 cannot read it",
            ),
            _ => None,
        }
    }

    fn sortable_columns(&self) -> Vec<(usize, &str)> {
        let is_sortable = |leaf: &Leaf| {
            leaf.descriptor.path().parts().len() == 1 && leaf.max_repetition == 0 && leaf.order != Order::Undefined
        };
        let sortable = self.schema.leaves.iter().enumerate().filter(|(_, leaf)| is_sortable(leaf));
        sortable.map(|(position, leaf)| (position, leaf.descriptor.name())).collect()
    }

    fn declared_order(&self) -> Vec<SortKey> {
        let Ok(declared) = self.groups.iter().map(|group| &group.sorted_by).all_equal_value() else {
            return Vec::new();
        };
        let sortable = self.sortable_columns();
        let key = |&SortingColumn { column_idx, descending, nulls_first }: &SortingColumn| {
            let (_, name) = sortable.iter().find(|(position, _)| *position == column_idx as usize)?;
            Some(SortKey { column: (*name).to_owned(), direction: SortOptions { descending, nulls_first } })
        };
        declared.iter().map_while(key).collect()
    }
}

fn decoded_size(chunk: &Chunk) -> usize {
    chunk.levels.saturating_mul(5).saturating_add(chunk.uncompressed_size)
}

pub struct Parquet {
    schema: Arc<Schema>,
    origin: Arc<Origin>,
    codecs: Vec<Codec>,
    bloom_filters: BloomFilters,
    keys: Vec<(usize, SortOptions)>,
    is_clustered: bool,
}

pub struct Leaves {
    rows: usize,
    columns: Vec<Column>,
    /// Of all values without their dictionaries, once they are sealed.
    bytes: u64,
}

impl Rows for Leaves {
    fn count(&self) -> usize {
        self.rows
    }

    fn bytes(&self, rows: Range<usize>) -> u64 {
        self.bytes.div_ceil(self.rows.max(1) as u64) * rows.len() as u64
    }
}

impl Parquet {
    fn encode_each(&self, encode: impl Fn(usize, &Leaf, Codec, bool) -> Result<EncodedChunk> + Sync) -> Result<Group> {
        let encode = |(index, leaf): (usize, &Leaf)| {
            encode(index, leaf, self.codecs[index], self.bloom_filters.is_wanted(index))
        };
        self.schema.leaves.par_iter().enumerate().with_max_len(1).map(encode).collect::<Result<_>>().map(Group::Parquet)
    }
}

fn runs<'a>(slices: &'a [Slice<Leaves>], index: usize, leaf: &Leaf) -> Vec<Run<'a>> {
    slices.iter().map(|slice| slice.rows.columns[index].rows(leaf, &slice.range)).collect()
}

impl Kind for Parquet {
    const FORMAT: Format = Format::Parquet;
    type Footer = Footer;
    type Rows = Leaves;

    fn new(footer: &Footer, rewrite: &Rewrite) -> Result<Self> {
        let schema = footer.schema.clone();
        if let Some(column) = schema.ordered_dictionary() {
            bail!("the order of the categories of column {column} would be lost");
        }
        let keys = sort_columns(&rewrite.keys, footer)?;
        let codecs = footer.codecs().map_or_else(|| vec![Codec::None; schema.leaves.len()], Iterator::collect);
        let codecs = codecs.into_iter().map(|old| rewrite.codec.map_or(old, |asked| old.replaced_by(asked))).collect();
        let bloom_filters = BloomFilters::new(rewrite, schema.leaves.len(), &kind::Footer::sortable_columns(footer))?;
        let origin = Arc::new(Origin::new(schema.origin()));
        Ok(Self { schema, origin, codecs, bloom_filters, keys, is_clustered: rewrite.is_clustered })
    }

    fn no_rows(&self) -> Leaves {
        Leaves { rows: 0, columns: self.schema.leaves.iter().map(Column::new).collect(), bytes: 0 }
    }

    fn read(&self, source: &Source, footer: &Footer, group: usize, rows: &mut Leaves) -> Result<()> {
        self.origin.compare(|key| {
            let pair = footer.schema.metadata.iter().find(|pair| pair.key == key)?;
            Some(pair.value.as_deref().unwrap_or_default().as_bytes())
        });
        let group = &footer.groups[group];
        let read = |(index, column): (usize, &mut Column)| {
            let (leaf, chunk) = (&self.schema.leaves[index], &group.chunks[index]);
            ensure!(!chunk.has_metadata, Unsupported("its column chunks have metadata of their own".to_owned()));
            if chunk.has_bloom_filter {
                self.bloom_filters.found(index);
            }
            let decode = |bytes: bytes::Bytes| {
                PAGE.with_borrow_mut(|page| catch_panic(|| decode_chunk(leaf, chunk, &bytes, group.rows, column, page)))
            };
            source
                .read(chunk.range.clone())
                .and_then(decode)
                .with_context(|| format!("column {}", leaf.descriptor.path()))
        };
        rows.rows += group.rows;
        if group.chunks.iter().map(decoded_size).fold(0, usize::saturating_add) < PARALLEL_BYTES {
            rows.columns.iter_mut().enumerate().try_for_each(read)
        } else {
            rows.columns.par_iter_mut().enumerate().try_for_each(read)
        }
    }

    fn memory(rows: &Leaves) -> usize {
        rows.columns.iter().map(Column::memory).sum()
    }

    fn seal(&self, mut rows: Leaves) -> Result<Leaves> {
        rows.columns.iter_mut().for_each(Column::shrink);
        // A NULL takes the room of a value, as it does in Arrow.
        let null_bytes = |run: Run| (run.levels() - run.picks.len()) * run.pool.width.unwrap_or(size_of::<i32>());
        let bytes = |column: &Column| column.all().value_bytes() + null_bytes(column.all()) + column.repetitions.len();
        Ok(Leaves { bytes: rows.columns.iter().map(bytes).sum::<usize>() as u64, ..rows })
    }

    fn read_live(
        &self,
        source: &Source,
        footer: &Footer,
        group: usize,
        is_deleted: &dyn Fn(u64) -> bool,
    ) -> Result<Leaves> {
        let mut rows = self.no_rows();
        self.read(source, footer, group, &mut rows)?;
        let first: u64 = footer.groups[..group].iter().map(|earlier| earlier.rows as u64).sum();
        let runs = (first..).take(rows.rows).map(|row| !is_deleted(row)).dedup_with_count().collect_vec();
        rows.columns.iter_mut().zip(self.schema.leaves.iter()).for_each(|(column, leaf)| column.retain(leaf, &runs));
        rows.rows = runs.iter().filter(|(_, is_kept)| *is_kept).map(|(length, _)| length).sum();
        self.seal(rows)
    }

    fn fingerprint(&self, rows: &Leaves) -> Result<Fingerprint> {
        Fingerprint::of_columns(&self.schema.leaves, &rows.columns, rows.rows)
    }

    fn template(&self) -> Result<Template> {
        let (schema, order) = (&self.schema, if self.is_clustered { &[][..] } else { &self.keys });
        Ok(Template::parquet(&schema.descriptor, &schema.created_by, order, Some(schema.clone()))
            .with_origin(&self.origin))
    }

    fn encode(&self, slices: &[Slice<Leaves>]) -> Result<Group> {
        self.encode_each(|index, leaf, codec, bloom_filter| {
            let rows = slices.iter().map(|slice| slice.range.len());
            encode_chunk(leaf, codec, bloom_filter, &runs(slices, index, leaf).into_iter().zip(rows).collect_vec())
        })
    }

    fn to_arrow(&self, slices: &[Slice<Leaves>]) -> Result<RecordBatch> {
        let rows = slices.iter().map(|slice| slice.range.len()).sum();
        let column = |(index, leaf)| ("", leaves::to_arrow(leaf, &runs(slices, index, leaf), rows), true);
        Ok(RecordBatch::try_from_iter_with_nullable(self.schema.leaves.iter().enumerate().map(column))?)
    }

    fn sort_keys(&self, rows: &RecordBatch) -> Vec<SortColumn> {
        let key = |&(index, direction): &(usize, SortOptions)| SortColumn {
            values: leaves::sort_key(&self.schema.leaves[index], rows.column(index)),
            options: Some(direction),
        };
        self.keys.iter().map(key).collect()
    }

    fn encode_arrow(&self, slices: &[Slice<RecordBatch>]) -> Result<Group> {
        self.encode_each(|index, leaf, codec, bloom_filter| {
            leaves::encode(leaf, codec, bloom_filter, &crate::rows::column(slices, index)?)
        })
    }
}
