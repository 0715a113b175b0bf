//! Writing a file of either format: groups of rows are encoded on any thread, and appended to their file in order.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use arrow::compute::SortOptions;
use layoutbench_orc::proto::CompressionKind;
use layoutbench_orc::{Encoder, Stripe, Writer};
use layoutbench_parquet::{EncodedChunk, Order, PAGE_ROWS, Schema};
use layoutbench_spec::Codec;
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use crate::rewrite::Origin;

/// What Parquet's footers and manifests name as their writer.
pub const WRITER: &str = concat!("layoutbench version ", env!("CARGO_PKG_VERSION"));

/// What `sort_by` means: ascending with NULLs last, as ORDER BY is in most engines.
pub const ASCENDING: SortOptions = SortOptions { descending: false, nulls_first: false };

/// All that the files of one table share, such as their schema.
#[derive(Clone)]
pub struct Template {
    format: Format,
    origin: Arc<Origin>,
}

#[derive(Clone)]
enum Format {
    Parquet {
        schema: TypePtr,
        properties: WriterPropertiesPtr,
        order: Vec<SortingColumn>,
        original: Option<Arc<Schema>>,
    },
    Orc(Encoder),
}

/// An encoded row group or stripe.
pub enum Group {
    Parquet(Vec<EncodedChunk>),
    Orc(Box<Stripe>),
}

pub struct FileWriter<W: Write + Send> {
    open: Open<W>,
    origin: Arc<Origin>,
}

enum Open<W: Write + Send> {
    /// `distinct` has for each column no fewer than its distinct values so far.
    Parquet {
        file: Box<SerializedFileWriter<W>>,
        original: Option<Arc<Schema>>,
        distinct: Vec<usize>,
    },
    Orc(Box<Writer<W>>),
}

impl Template {
    /// `order` names the leaves that the rows are sorted by. The files get the metadata of the `original` that they
    /// are rewritten from.
    pub(crate) fn parquet(
        schema: &SchemaDescriptor,
        created_by: &str,
        order: &[(usize, SortOptions)],
        original: Option<Arc<Schema>>,
    ) -> Self {
        let column = |&(position, SortOptions { descending, nulls_first }): &(usize, SortOptions)| SortingColumn {
            column_idx: position as i32,
            descending,
            nulls_first,
        };
        // Readers disagree on the order of -0 and of NaN.
        let order = order.iter().take_while(|(position, _)| Order::of(&schema.column(*position)) != Order::Float);
        let properties = Arc::new(WriterProperties::builder().set_created_by(created_by.to_owned()).build());
        let format = Format::Parquet {
            schema: schema.root_schema_ptr(),
            properties,
            order: order.map(column).collect(),
            original,
        };
        Self { format, origin: Arc::default() }
    }

    /// Makes the footers declare the first `keys` that the rows are sorted by, if the format has a place for that.
    pub fn declaring(&self, keys: usize) -> Self {
        let mut template = self.clone();
        if let Format::Parquet { properties, order, .. } = &mut template.format {
            order.truncate(keys);
            let declared = (!order.is_empty()).then(|| order.clone());
            *properties =
                Arc::new(WriterProperties::clone(properties).into_builder().set_sorting_columns(declared).build());
        }
        template
    }

    pub(crate) fn orc(encoder: Encoder) -> Self {
        Self { format: Format::Orc(encoder), origin: Arc::default() }
    }

    /// Leaves out of each file the keys that are disputed by the time it is finished.
    pub(crate) fn with_origin(self, origin: &Arc<Origin>) -> Self {
        Self { origin: origin.clone(), ..self }
    }

    pub fn start<W: Write + Send>(&self, sink: W) -> Result<FileWriter<W>> {
        let open = match &self.format {
            Format::Parquet { schema, properties, original, .. } => Open::Parquet {
                file: Box::new(SerializedFileWriter::new(sink, schema.clone(), properties.clone())?),
                original: original.clone(),
                distinct: vec![0; original.as_ref().map_or(0, |schema| schema.leaves.len())],
            },
            Format::Orc(encoder) => Open::Orc(Box::new(Writer::with_encoder(sink, encoder.clone())?)),
        };
        Ok(FileWriter { open, origin: self.origin.clone() })
    }

    /// The size of a file without rows.
    pub fn empty_size(&self) -> Result<u64> {
        Ok(self.start(Vec::new())?.finish()?.len() as u64)
    }

    /// The fewest rows that a reader can skip by their statistics.
    pub fn page_rows(&self) -> u64 {
        match self.format {
            Format::Parquet { .. } => PAGE_ROWS as u64,
            Format::Orc(_) => layoutbench_orc::Options::STRIDE as u64,
        }
    }
}

impl Group {
    /// The bytes of its dictionaries, which a reader needs for any page.
    pub fn dictionary_size(&self) -> u64 {
        let of_chunk = |chunk: &EncodedChunk| {
            let metadata = &chunk.description.metadata;
            metadata.dictionary_page_offset().map_or(0, |start| (metadata.data_page_offset() - start) as u64)
        };
        match self {
            Self::Parquet(chunks) => chunks.iter().map(of_chunk).sum(),
            Self::Orc(_) => 0,
        }
    }

    /// About what it adds to a file, with its share of the footer.
    pub fn size(&self) -> u64 {
        match self {
            Self::Parquet(chunks) => chunks.iter().map(|chunk| chunk.size as u64).sum(),
            Self::Orc(stripe) => stripe.size() + stripe.statistics_size(),
        }
    }
}

impl<W: Write + Send> FileWriter<W> {
    pub fn append(&mut self, group: Group) -> Result<()> {
        match (&mut self.open, group) {
            (Open::Parquet { file, distinct, .. }, Group::Parquet(chunks)) => {
                distinct.iter_mut().zip(&chunks).for_each(|(distinct, chunk)| *distinct += chunk.most_distinct);
                let mut group = file.next_row_group()?;
                chunks.into_iter().try_for_each(|chunk| group.append_column(&chunk.bytes, chunk.description))?;
                group.close()?;
                Ok(())
            }
            (Open::Orc(file), Group::Orc(stripe)) => file.append(*stripe),
            _ => unreachable!("one encoder makes a template and its groups"),
        }
    }

    pub fn finish(self) -> Result<W> {
        let disputed = self.origin.disputed();
        match self.open {
            Open::Parquet { mut file, original, distinct } => {
                if let Some(schema) = original {
                    let metadata = schema.metadata_for(&distinct, &disputed)?;
                    metadata.into_iter().for_each(|pair| file.append_key_value_metadata(pair));
                }
                Ok(file.into_inner()?)
            }
            Open::Orc(file) => file.finish_without(&disputed),
        }
    }
}

/// A codec as ORC names it.
pub(crate) fn orc_compression(codec: Codec) -> CompressionKind {
    match codec {
        Codec::None => CompressionKind::None,
        Codec::Snappy => CompressionKind::Snappy,
        Codec::Zstd => CompressionKind::Zstd,
        Codec::Gzip | Codec::Zlib => CompressionKind::Zlib,
        Codec::Lz4 => CompressionKind::Lz4,
    }
}
