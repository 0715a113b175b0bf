//! Handing the rows of one kind to the writer.

use std::fs::File;
use std::io::{BufWriter, IntoInnerError};
use std::path::PathBuf;

use anyhow::Result;
use arrow::array::RecordBatch;
use layoutbench_formats::rewrite::Kind;
use layoutbench_spec::Layout;
use layoutbench_writer::{Clustering, Cutter, Destination, Files, Partition, Queue, Runs, Sizes, Sorter, Spill};

use super::merged::Output;
use super::options::Options;

const WRITE_BUFFER: usize = 256 << 10;

/// Writes `pieces` to the files `path(0)`, `path(1)` and so on, which lie in one folder. There is at least one.
pub fn write<K: Kind>(
    kind: &K,
    pieces: &mut impl Iterator<Item = Result<K::Rows>>,
    path: &(dyn Fn(usize) -> PathBuf + Sync),
    options: &Options,
) -> Result<Vec<Output>> {
    let layout = Layout { row_group_rows: options.row_group_rows, ..Layout::default() };
    let sizes = Sizes { target: Some(options.target_size), ..Sizes::of(&layout) };
    let (template, destination) = (&kind.template()?, &Outputs { folder: path(0).with_file_name(""), path });
    if options.rewrite.keys.is_empty() {
        let files = Files { template, encode: &|slices| kind.encode(slices), destination };
        let mut cutter = Cutter::new(files, sizes, vec![Partition::of_all_rows()])?;
        pieces.try_for_each(|piece| cutter.push(piece?))?;
        return cutter.finish();
    }
    let keys = |batch: &RecordBatch| Ok(kind.sort_keys(batch));
    let spill = Spill::new(&destination.folder, 4 * options.buffer_size as u64);
    let sorter = Sorter::new(Box::new(keys), &spill);
    let runs = sorter.sort_stream((&mut Queue::default(), pieces), u64::MAX, |slices| kind.to_arrow(slices))?;
    let partition = Partition { folder: String::new(), rows: runs.iter().map(|run| run.rows).sum() };
    let clustering = Clustering::new(&keys, options.rewrite.keys.len(), &options.rewrite.cluster_weights, &spill);
    let files = Files { template, encode: &|slices| kind.encode_arrow(slices), destination };
    let runs = Runs { runs, partition_keys: 0, partitions: vec![partition] };
    runs.write(sizes, options.rewrite.is_clustered.then_some(clustering), files)
}

struct Outputs<'a> {
    folder: PathBuf,
    path: &'a (dyn Fn(usize) -> PathBuf + Sync),
}

impl Destination for Outputs<'_> {
    type Sink = BufWriter<File>;
    type File = Output;

    fn path(&self, _: &str, index: u64, _: u64) -> String {
        let path = (self.path)(index as usize);
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn create(&self, name: &str) -> Result<Self::Sink> {
        Ok(BufWriter::with_capacity(WRITE_BUFFER, File::create_new(self.folder.join(name))?))
    }

    fn finish(&self, name: String, sink: Self::Sink, rows: u64) -> Result<Output> {
        let bytes = sink.into_inner().map_err(IntoInnerError::into_error)?.metadata()?.len();
        Ok(Output { path: self.folder.join(name), rows, bytes })
    }
}
