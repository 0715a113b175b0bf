//! The distributions of the events. They use only arithmetic that gives the same bits on every machine.

use std::ops::Range;

use rand::RngExt;
use rand_pcg::Pcg64;

use super::Definition;

const SECOND: i64 = 1_000_000;
pub const HOUR: i64 = 3600 * SECOND;
pub const DAY: i64 = 24 * HOUR;

const CUSTOMERS: u64 = 2_000_000;
const ITEMS: u64 = 100_000;
const UNKNOWN_QUANTITY: f64 = 0.02;

/// The traffic of each hour of the day, in relation to the others.
const TRAFFIC: [usize; 24] = [3, 2, 1, 1, 1, 1, 2, 3, 5, 6, 7, 7, 8, 8, 7, 7, 7, 8, 9, 10, 10, 9, 7, 5];

/// Most popular first, as are the cities.
const CATEGORIES: [&str; 12] = [
    "clothing",
    "electronics",
    "books",
    "toys",
    "grocery",
    "garden",
    "sports",
    "shoes",
    "furniture",
    "music",
    "beauty",
    "tools",
];

const CITIES: &str = "London,New York,Tokyo,São Paulo,Paris,Berlin,Mumbai,Toronto,Sydney,Madrid,Seoul,Mexico City,\
    Chicago,Lagos,Istanbul,Singapore,Amsterdam,Zürich,Cairo,Jakarta,Milan,Stockholm,Buenos Aires,Nairobi,Warsaw,Dublin,\
    Bangkok,Vienna,Lisbon,Montréal,Bogotá,Cape Town,Prague,Manila,Oslo,Lima,Athens,Helsinki,Auckland,Kraków,Accra,\
    Hanoi,Santiago,Casablanca,Reykjavík,L'Aquila,Coeur d'Alene,Pont-l'Évêque";

pub struct Event {
    pub id: i64,
    /// Microseconds since 1970, as is `arrival`.
    pub time: i64,
    pub arrival: i64,
    pub customer: i64,
    pub item: i32,
    pub category: &'static str,
    pub city: &'static str,
    pub quantity: Option<i32>,
    pub cents: i32,
}

pub struct Shop {
    start: i64,
    /// From `start` to the midnight before the first arrival.
    opening: i64,
    late: f64,
    /// A day in slices of equal traffic, each with its start and its length.
    slices: Vec<(i64, i64)>,
    slices_per_row: f64,
    last_slice: i64,
    cities: Vec<&'static str>,
}

impl Shop {
    /// The positions from 0 to the end fill the definition's days.
    pub fn new(definition: &Definition, positions: &Range<i64>) -> Self {
        let slices_of = |(hour, count): (i64, usize)| {
            let length = HOUR / count as i64;
            (0..count as i64).map(move |slice| (hour * HOUR + slice * length, length))
        };
        let slices: Vec<_> = (0..).zip(TRAFFIC).flat_map(slices_of).collect();
        let all_slices = slices.len() * definition.days as usize;
        let shop = Self {
            opening: 0,
            start: i64::from(definition.start.to_epoch_days()) * DAY,
            late: definition.late,
            slices,
            slices_per_row: all_slices as f64 / positions.end as f64,
            last_slice: all_slices as i64 - 1,
            cities: CITIES.split(',').collect(),
        };
        // Rounding must not put a start at midnight into the day before.
        Self { opening: shop.arrival(positions.start as f64 + 1e-6).div_euclid(DAY) * DAY, ..shop }
    }

    /// A customer always has the same city, and an item the same category and price.
    pub fn event(&self, row: i64, random: &mut Pcg64) -> Event {
        let arrival = self.arrival(row as f64 + random.random::<f64>());
        let longest_delay = if random.random::<f64>() < self.late { 2 * DAY } else { 5 * SECOND };
        // Nothing happened before the first day, so early events cannot be as late.
        let delay = skewed::<3>(random.random(), longest_delay.min(arrival - self.opening + 1).max(0) as u64) as i64;
        let customer = shuffled(skewed::<2>(random.random(), CUSTOMERS), CUSTOMERS);
        let item = shuffled(skewed::<4>(random.random(), ITEMS), ITEMS);
        let quantity = 1 + skewed::<3>(random.random(), 9) as i32;
        let price = 99 + skewed::<3>(trait_of(item, 1), 50_000) as i32;
        Event {
            id: row + 1,
            time: self.start + arrival - delay,
            arrival: self.start + arrival,
            customer: customer as i64 + 1,
            item: item as i32 + 1,
            category: CATEGORIES[skewed::<2>(trait_of(item, 2), CATEGORIES.len() as u64) as usize],
            city: self.cities[skewed::<2>(trait_of(customer, 3), self.cities.len() as u64) as usize],
            quantity: (random.random::<f64>() >= UNKNOWN_QUANTITY).then_some(quantity),
            cents: price * quantity,
        }
    }

    /// The microseconds from the start at which this position in the stream arrives.
    fn arrival(&self, position: f64) -> i64 {
        let place = position * self.slices_per_row;
        let slice = (place.floor() as i64).min(self.last_slice);
        let slices_per_day = self.slices.len() as i64;
        let (start, length) = self.slices[slice.rem_euclid(slices_per_day) as usize];
        let within = ((place - slice as f64) * length as f64) as i64;
        slice.div_euclid(slices_per_day) * DAY + start + within.min(length - 1)
    }
}

/// A number below `count`, from a uniform one below 1. The higher the power, the likelier the small numbers.
fn skewed<const POWER: usize>(uniform: f64, count: u64) -> u64 {
    ([uniform; POWER].iter().product::<f64>() * count as f64) as u64
}

/// Spreads ranks over the ids, or the popular ids would all be low and statistics would skip files too easily.
fn shuffled(rank: u64, count: u64) -> u64 {
    const PRIME: u64 = 2_654_435_761;
    (rank + 1) * PRIME % count
}

/// A uniform number below 1 that is always the same for an id and a kind of trait.
fn trait_of(id: u64, kind: u64) -> f64 {
    let scramble = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (scramble(scramble(id << 2 | kind)) >> 11) as f64 / (1_u64 << 53) as f64
}
