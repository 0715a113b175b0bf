//! Sorts the inputs into kinds, and merges each.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_formats::rewrite::{Footer, Identity, Kind, Rewrite, UnfitColumn};
use layoutbench_formats::with_kind;
use layoutbench_spec::Format;
use layoutbench_storage::Reader as Source;

use super::feed::{DamagedInput, Feed, Tally, identity};
use super::merged::{Left, Merged, MergedSet, Output, Reason};
use super::options::{KeepSorted, Options};
use super::order::SharedOrder;
use super::write::write;

/// Gives the path of an output from its number.
pub type OutputPath<'a> = dyn Fn(usize, Format) -> PathBuf + Sync + 'a;

/// Merges `inputs` into new files, which it neither syncs nor removes on failure. Adds 1 to `progress` for each input.
///
/// An input that is damaged, or that cannot be rewritten exactly, is no error: it is listed in [`Merged::left`].
pub fn merge(
    inputs: &[PathBuf],
    output_path: &OutputPath,
    options: &Options,
    progress: &ProgressBar,
) -> Result<Merged> {
    Job { inputs, output_path, options, progress }.run()
}

struct Job<'a> {
    inputs: &'a [PathBuf],
    output_path: &'a OutputPath<'a>,
    options: &'a Options,
    progress: &'a ProgressBar,
}

impl Job<'_> {
    /// The first pass takes all inputs to be of one kind, as they usually are, so that each is opened once. It sets
    /// the others aside, sorted into kinds, for a pass each.
    fn run(&self) -> Result<Merged> {
        let mut merged = Merged::default();
        let mut passes = VecDeque::from([(0..self.inputs.len()).collect::<Vec<_>>()]);
        let mut unfit_column = None;
        while let Some(inputs) = passes.pop_front() {
            let mut tally = self.pass(&inputs, &mut merged)?;
            unfit_column = unfit_column.or(tally.unfit_column);
            merged.left.append(&mut tally.left);
            passes.extend(into_kinds(tally.strangers));
        }
        if let (Some(error), []) = (unfit_column, &merged.outputs[..]) {
            bail!(error);
        }
        merged.left.sort_unstable_by_key(|left| left.input);
        Ok(merged)
    }

    /// Merges the inputs that are of the same kind as the first with rows.
    fn pass(&self, inputs: &[usize], merged: &mut Merged) -> Result<Tally> {
        let mut tally = Tally::default();
        let (mut lead, mut readable) = (None, Vec::with_capacity(inputs.len()));
        for &input in inputs {
            if lead.is_none_or(|(_, identity): (usize, Identity)| identity.storage.is_none()) {
                match self.identify(input) {
                    Ok(identity) => lead = Some((input, identity)),
                    Err(error) => {
                        self.leave(input, Reason::of(&error), &mut tally);
                        continue;
                    }
                }
            }
            readable.push(input);
        }
        merged.kinds.extend(lead.map(|(input, _)| input));
        match lead {
            None => {}
            Some((input, _)) if !self.is_worth_writing(&readable) => {
                self.leave(input, Reason::Alone, &mut tally);
            }
            Some((input, identity)) => {
                tally.absorb(with_kind!(identity.format, K => self.merge::<K>(input, identity, &readable, merged))?);
            }
        }
        Ok(tally)
    }

    fn merge<K: Kind>(&self, lead: usize, identity: Identity, inputs: &[usize], merged: &mut Merged) -> Result<Tally> {
        let footer = K::Footer::read(&Source::open(&self.inputs[lead])?)?;
        if !self.options.is_logged {
            layoutbench_tables::catalog::refuse_signs(&self.inputs[lead], &footer.catalog_signs())?;
        }
        let kind = match K::new(&footer, &self.options.rewrite) {
            Ok(kind) => kind,
            Err(error) => return Ok(self.refuse(identity, inputs, error)),
        };
        let pass = Pass { job: self, footer: &footer, identity, inputs, first_output: merged.outputs.len() };
        let (mut outputs, mut tally) = match pass.write_keeping_order::<K>()? {
            Some(written) => written,
            None => pass.write(&kind, self.options)?,
        };
        if self.is_worth_writing(&tally.merged) {
            merged.sets.push(MergedSet {
                inputs: tally.merged.iter().copied().sorted().collect(),
                outputs: pass.first_output..pass.first_output + outputs.len(),
                identity,
                fingerprint: tally.fingerprint,
            });
            merged.outputs.append(&mut outputs);
        } else {
            discard(&outputs)?;
            tally.leave_merged(&Reason::Alone);
        }
        Ok(tally)
    }

    fn is_worth_writing(&self, inputs: &[usize]) -> bool {
        match inputs {
            [] => false,
            [only] => self.options.rewrite_lone || self.options.deleted.contains_key(&self.inputs[*only]),
            _ => true,
        }
    }

    /// Leaves all the inputs of a kind that cannot be written.
    fn refuse(&self, identity: Identity, inputs: &[usize], error: anyhow::Error) -> Tally {
        let mut tally = Tally::default();
        for &input in inputs {
            match self.identify(input) {
                Ok(other) if !identity.admits(&other) => tally.strangers.push((other, input)),
                Ok(_) => self.leave(input, Reason::Unsupported(format!("{error:#}")), &mut tally),
                Err(error) => self.leave(input, Reason::of(&error), &mut tally),
            }
        }
        tally.unfit_column = error.downcast::<UnfitColumn>().ok();
        tally
    }

    fn leave(&self, input: usize, reason: Reason, tally: &mut Tally) {
        tally.left.push(Left { input, reason });
        self.progress.inc(1);
    }

    fn identify(&self, input: usize) -> Result<Identity> {
        identity(&Source::open(&self.inputs[input])?, &self.options.rewrite)
    }
}

/// The writing of one kind's outputs.
struct Pass<'a, F> {
    job: &'a Job<'a>,
    /// That of an input of the kind.
    footer: &'a F,
    identity: Identity,
    /// They can include damaged files, and files of other kinds.
    inputs: &'a [usize],
    first_output: usize,
}

impl<F: Footer> Pass<'_, F> {
    fn write<K: Kind<Footer = F>>(&self, kind: &K, options: &Options) -> Result<(Vec<Output>, Tally)> {
        let path = |number| (self.job.output_path)(self.first_output + number, K::FORMAT);
        let (mut inputs, mut damaged) = (self.inputs.to_vec(), Tally::default());
        loop {
            let mut feed = Feed::new(self.job.inputs, options, self.job.progress, (kind, self.identity), &inputs);
            let (written, mut tally) = (write(kind, &mut feed, &path, options), feed.into_tally());
            let DamagedInput(input, reason) = match written {
                Ok(outputs) => {
                    tally.absorb(damaged);
                    return Ok((outputs, tally));
                }
                Err(error) => error.downcast()?,
            };
            // Some of its rows may have been written, so all starts again without it.
            let drafts = (0..).map(path).take_while(|path| path.exists());
            drafts.collect_vec().iter().try_for_each(fs::remove_file)?;
            self.job.progress.dec((tally.merged.len() + tally.left.len()) as u64);
            self.job.leave(input, reason, &mut damaged);
            inputs.retain(|other| *other != input);
        }
    }

    /// Writes outputs that are sorted as each input is. `None` if there is no order to keep.
    fn write_keeping_order<K: Kind<Footer = F>>(&self) -> Result<Option<(Vec<Output>, Tally)>> {
        let options = self.job.options;
        if options.keep_sorted == KeepSorted::No || !options.rewrite.keys.is_empty() {
            return Ok(None);
        }
        let inputs = self.inputs.iter().map(|&input| self.job.inputs[input].as_path()).collect_vec();
        let Some(order) = SharedOrder::<K>::find(self.footer, self.identity, &options.rewrite, &inputs)? else {
            return Ok(None);
        };
        let sorted = Options { rewrite: Rewrite { keys: order.keys(), ..options.rewrite.clone() }, ..options.clone() };
        let (outputs, mut tally) = self.write(&K::new(self.footer, &sorted.rewrite)?, &sorted)?;
        let Some([kept, lost]) = order.conflict_in(&outputs.iter().map(|output| &*output.path).collect_vec()) else {
            return Ok(Some((outputs, tally)));
        };
        discard(&outputs)?;
        if options.keep_sorted == KeepSorted::IfClear {
            self.job.progress.dec((tally.merged.len() + tally.left.len()) as u64);
            return Ok(None);
        }
        tally.leave_merged(&Reason::SeveralOrders(kept, lost));
        Ok(Some((Vec::new(), tally)))
    }
}

fn discard(outputs: &[Output]) -> Result<()> {
    Ok(outputs.iter().try_for_each(|output| fs::remove_file(&output.path))?)
}

/// The inputs of each kind, in their order.
pub fn into_kinds(mut strangers: Vec<(Identity, usize)>) -> Vec<Vec<usize>> {
    // Files without rows sort just before the rest of their family, and join its first kind.
    strangers.sort_unstable();
    let kinds = strangers.chunk_by(|(a, _), (b, _)| b.admits(a));
    let mut kinds: Vec<Vec<_>> = kinds.map(|kind| kind.iter().map(|&(_, input)| input).collect()).collect();
    kinds.iter_mut().for_each(|kind| kind.sort_unstable());
    kinds.sort_unstable();
    kinds
}
