//! The 300 MiB of random sentences that all comments are cut from. No row can be finished before they are.
//!
//! The words and the grammar are the library's, and so is the result. Here a draw is one look-up and a word one copy of
//! a fixed size, which is several times as fast.

use std::sync::LazyLock;

use tpchgen::distribution::{Distribution, Distributions};

const BYTES: usize = 300 << 20;
const SEED: u64 = 933_588_178;
/// Park and Miller's generator.
const MULTIPLIER: u64 = 16_807;
const MODULUS: u64 = (1 << 31) - 1;

const WORD_BYTES: usize = 24;
const MOST_SENTENCE_BYTES: usize = 1024;

pub fn text() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| sentences(BYTES));
    // Each word starts with its space.
    &TEXT[1..=BYTES]
}

/// With the space or the comma that goes with it, and padded.
#[derive(Clone)]
struct Word {
    bytes: [u8; WORD_BYTES],
    length: usize,
}

/// The choices for each word of a phrase.
type Phrase<'a> = Vec<&'a [Word]>;

#[derive(Clone, Copy)]
enum Part<'a> {
    Word(&'a [Word]),
    Phrase(&'a [Phrase<'a>]),
}

/// Whole sentences of more than so many bytes.
fn sentences(bytes: usize) -> String {
    let lists = Distributions::static_default();
    let [nouns, adjectives, adverbs, verbs, auxiliaries] =
        [lists.nouns(), lists.adjectives(), lists.adverbs(), lists.verbs(), lists.auxiliaries()]
            .map(|list| words(list, " ", ""));
    let adjectives_with_comma = words(lists.adjectives(), " ", ",");
    let (prepositions, endings) = (words(lists.prepositions(), " ", " the"), words(lists.terminators(), "", ""));

    let word = |symbol: &str| match symbol {
        "N" => &nouns[..],
        "J" => &adjectives,
        "J," => &adjectives_with_comma,
        "D" => &adverbs,
        "V" => &verbs,
        "X" => &auxiliaries,
        other => unreachable!("the library's phrases have no `{other}`"),
    };
    let [noun_phrases, verb_phrases] = [lists.noun_phrase(), lists.verb_phrase()]
        .map(|list| choices(list, |symbols| symbols.split(' ').map(word).collect::<Phrase>()));
    let parts = |symbol: &str| match symbol {
        "N" => vec![Part::Phrase(&noun_phrases)],
        "V" => vec![Part::Phrase(&verb_phrases)],
        "P" => vec![Part::Word(&prepositions), Part::Phrase(&noun_phrases)],
        "T" => vec![Part::Word(&endings)],
        other => unreachable!("the library's sentences have no `{other}`"),
    };
    let grammar = choices(lists.grammar(), |symbols| symbols.split(' ').flat_map(parts).collect::<Vec<_>>());

    let mut text = vec![0; bytes + MOST_SENTENCE_BYTES];
    let mut writer = Writer { text: &mut text, end: 0, state: SEED };
    while writer.end <= bytes {
        for part in writer.draw(&grammar) {
            match part {
                Part::Word(words) => writer.add_one_of(words),
                Part::Phrase(phrases) => writer.draw(phrases).iter().for_each(|words| writer.add_one_of(words)),
            }
        }
    }
    let end = writer.end;
    text.truncate(end);
    String::from_utf8(text).expect("it is whole words")
}

/// What `make` makes of each value, once for each unit of its weight.
fn choices<T: Clone>(list: &Distribution, make: impl Fn(&str) -> T) -> Vec<T> {
    let mut choices = Vec::new();
    for (index, value) in list.get_values().iter().enumerate() {
        // The weights are running totals.
        choices.resize(list.get_weight(index) as usize, make(value));
    }
    choices
}

fn words(list: &Distribution, before: &str, after: &str) -> Vec<Word> {
    choices(list, |value| {
        let (text, mut bytes) = (format!("{before}{value}{after}"), [0; WORD_BYTES]);
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Word { bytes, length: text.len() }
    })
}

struct Writer<'a> {
    text: &'a mut [u8],
    end: usize,
    state: u64,
}

impl Writer<'_> {
    fn draw<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        self.state = self.state * MULTIPLIER % MODULUS;
        &choices[(self.state * choices.len() as u64 / MODULUS) as usize]
    }

    /// The next word overwrites the padding.
    fn add_one_of(&mut self, words: &[Word]) {
        let word = self.draw(words);
        self.text[self.end..self.end + WORD_BYTES].copy_from_slice(&word.bytes);
        self.end += word.length;
    }
}
