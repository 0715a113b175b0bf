//! Dealing records to partitions, and those to producers.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_spec::format::counted;

use super::cluster::Cluster;
use super::producer::{Parcel, Producer, partition_of_key};
use crate::record::{Block, Records, Span};
use crate::{DEFAULT_PARTITIONS, ReplayOptions, Replayed};

/// More connections than this add nothing to what one reader of the records can feed.
const MOST_PRODUCERS: usize = 4;

/// Parcels that wait for each producer.
const BACKLOG: usize = 32;

/// Under a rate limit, records leave this many times a second.
const STEPS: u64 = 100;

pub fn replay(records: Records, options: &ReplayOptions, progress: &ProgressBar) -> Result<Replayed> {
    let (cluster, topics) = (Cluster::new(&options.connection)?, options.connection.topics()?);
    let partitions: Vec<_> = topics.iter().map(|topic| prepare(&cluster, topic, options.partitions)).try_collect()?;
    let producers = rayon::current_num_threads().min(MOST_PRODUCERS).min(partitions.iter().sum());
    let start = Instant::now();
    thread::scope(|scope| {
        let spawn = |_| {
            let (sender, parcels) = sync_channel(BACKLOG);
            let publish = || match Producer::new(&cluster, &topics) {
                Ok(mut producer) => (producer.publish(parcels), producer.confirmed()),
                Err(error) => (Err(error), 0),
            };
            (sender, scope.spawn(publish))
        };
        let (senders, threads): (Vec<_>, Vec<_>) = (0..producers).map(spawn).unzip();
        let mut dealer =
            Dealer { partitions: &partitions, senders, rate: options.rate, progress, start, records: 0, bytes: 0 };
        let fingerprint = records.each_block(progress, |block| dealer.deal(block));
        let bytes = dealer.finish();

        let (results, confirmed): (Vec<_>, Vec<u64>) =
            threads.into_iter().map(|thread| thread.join().expect("no thread panics")).unzip();
        let records = confirmed.iter().sum();
        // A producer's failure is the cause of the dealer's.
        let fingerprint = (results.into_iter().collect::<Result<()>>().and(fingerprint))
            .with_context(|| format!("stopped after {records} confirmed records"))?;
        let topics = topics.iter().cloned().zip(partitions.iter().copied()).collect();
        Ok(Replayed { topics, records, bytes, seconds: start.elapsed().as_secs_f64(), fingerprint })
    })
}

/// The number of a topic's partitions, once it exists.
fn prepare(cluster: &Cluster, topic: &str, wanted: Option<usize>) -> Result<usize> {
    let mut found = cluster.partitions(topic)?;
    if found.is_none() {
        cluster.create(topic, wanted.unwrap_or(DEFAULT_PARTITIONS))?;
        found = cluster.partitions(topic)?;
    }
    let found = found.with_context(|| format!("the topic `{topic}` has vanished"))?;
    ensure!(
        wanted.is_none_or(|wanted| wanted == found),
        "the topic `{topic}` exists with {found} partitions; leave out --partitions, or name a new topic"
    );
    Ok(found)
}

struct Dealer<'a> {
    /// The number of each topic's partitions.
    partitions: &'a [usize],
    senders: Vec<SyncSender<Parcel>>,
    rate: Option<u64>,
    progress: &'a ProgressBar,
    start: Instant,
    records: u64,
    bytes: u64,
}

impl Dealer<'_> {
    fn deal(&mut self, block: Block) -> Result<()> {
        let bytes = Arc::new(block.bytes);
        let step = self.rate.map_or(usize::MAX, |rate| rate.div_ceil(STEPS) as usize);
        for records in block.records.chunks(step) {
            if let Some(rate) = self.rate {
                let due = Duration::from_secs_f64((self.records + records.len() as u64) as f64 / rate as f64);
                thread::sleep(due.saturating_sub(self.start.elapsed()));
            }
            self.send(&bytes, records)?;
            self.progress.set_position(self.records);
            self.progress.set_message(counted(self.records as usize, "record"));
        }
        Ok(())
    }

    /// Topics take turns, and so do a topic's partitions for records without a key. A partition keeps its producer,
    /// and so its order.
    fn send(&mut self, bytes: &Arc<Vec<u8>>, records: &[Span]) -> Result<()> {
        let mut shares = self.partitions.iter().map(|&partitions| vec![Vec::new(); partitions]).collect_vec();
        for record in records {
            let (turn, topic) = (self.records as usize / shares.len(), self.records as usize % shares.len());
            let partition = match &record.key {
                Some(key) => partition_of_key(&bytes[key.clone()], self.partitions[topic]),
                None => turn % self.partitions[topic],
            };
            shares[topic][partition].push(record.clone());
            self.records += 1;
            self.bytes += record.value.len() as u64;
        }
        let parcels = shares.into_iter().enumerate().flat_map(|(topic, shares)| {
            (0..).zip(shares).map(move |(partition, records)| Parcel {
                topic,
                partition,
                bytes: bytes.clone(),
                records,
            })
        });
        (parcels.zip(self.senders.iter().cycle()).filter(|(parcel, _)| !parcel.records.is_empty()))
            .try_for_each(|(parcel, sender)| sender.send(parcel).map_err(|_| anyhow!("a producer has stopped")))
    }

    /// Tells the producers that nothing follows, and gives the size of all values.
    fn finish(self) -> u64 {
        self.bytes
    }
}
