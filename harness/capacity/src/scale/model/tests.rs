use rand::RngExt;
use rand_pcg::Pcg64;

use super::*;

fn of(mut time: impl FnMut(f64) -> f64) -> Series {
    Series { points: [1.0, 2.0, 4.0, 8.0].map(|x| (x, time(x))).into(), target: 80.0 }
}

fn alone(series: Series) -> Forecast {
    forecasts(vec![series]).remove(0)
}

fn holds(found: Option<Prediction>, truth: f64) -> bool {
    found.is_some_and(|found| (found.low..=found.high).contains(&truth))
}

/// A factor around 1 with this standard deviation.
fn noise(random: &mut Pcg64, deviation: f64) -> f64 {
    (deviation * ((0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0)).exp()
}

#[test]
fn a_line_is_recovered_and_still_gets_an_interval() {
    let forecast = alone(of(|x| 3.0 + 2.0 * x));
    let Prediction { value, low, high } = forecast.prediction.unwrap();
    assert!((value - 163.0).abs() < 1e-9 && low < 150.0 && high > 175.0 && forecast.power.is_none(), "{forecast:?}");
}

#[test]
fn a_flat_line_promises_nothing_far_away() {
    assert!(alone(Series { target: 4000.0, ..of(|_| 1.0) }).prediction.unwrap().high > 40.0);
}

#[test]
fn no_cost_is_negative_and_one_of_zero_is_a_number() {
    assert_eq!(alone(of(|x| 10.0 - x / 10.0)).line.unwrap().each, 0.0);
    assert_eq!(alone(of(|x| x.powf(1.2))).line.unwrap().fixed, 0.0);
    assert!(alone(of(|_| 0.0)).at_target().unwrap().high < 1e-6);
}

#[test]
fn what_cannot_be_checked_or_fails_its_check_is_declined() {
    let cliff = alone(of(|x| if x < 5.0 { x } else { 4.0 * x }));
    assert_eq!((cliff.prediction, cliff.held_out_error), (None, Some(-0.75)));
    assert!(alone(Series { points: vec![(1.0, 1.0), (2.0, 2.0)], target: 9.0 }).declined.is_some());
    let constant = |target| alone(Series { points: vec![(5.0, 1.0); 3], target });
    assert_eq!([5.0, 50.0].map(|target| constant(target).prediction.map(|found| found.value)), [Some(1.0), None]);
    assert!(holds(constant(50.0).bounds, 1.0) && holds(constant(50.0).bounds, 10.0));
}

#[test]
fn the_misses_of_other_queries_and_the_distance_widen_an_interval() {
    let high = |all| forecasts(all)[0].prediction.map(|found| found.high / found.value).unwrap();
    let exact = high(vec![of(|x| x)]);
    assert!(high(vec![of(|x| x), of(|x| x.powf(1.25))]) > exact * 1.1);
    assert!(high(vec![Series { target: 8000.0, ..of(|x| x) }]) > exact * 1.1);
}

#[test]
fn a_cost_that_is_not_straight_is_covered() {
    let shapes: [fn(f64) -> f64; 9] = [
        |x| 1.0 + 0.3 * (x / 8.0).powi(2),
        |x| 1.0 + 0.3 * (x / 8.0).powi(3),
        |x| x * x,
        |x| x.powf(1.5),
        |x| x * (1000.0 * x).ln(),
        |x| 20.0 + x * (1000.0 * x).ln(),
        |x| x.sqrt(),
        |x| if x < 5.0 { x } else { 4.0 * x },
        |x| if x < 3.0 { x } else { 4.0 * x },
    ];
    let mut random = Pcg64::new(1, 0);
    for (index, shape) in shapes.into_iter().enumerate() {
        let mut is_covered = || holds(alone(of(|x| shape(x) * noise(&mut random, 0.003))).at_target(), shape(80.0));
        let covered = (0..100).filter(|_| is_covered()).count();
        assert!(covered >= 90, "shape {index}: {covered}, {:?}", alone(of(shape)));
    }
}

#[test]
fn noisy_lines_are_seldom_declined_or_bent() {
    let mut random = Pcg64::new(2, 0);
    for (deviation, fixed) in [(0.03, 1.0), (0.03, 20.0), (0.08, 1.0), (0.08, 20.0)] {
        let mut study = || forecasts((0..10).map(|_| of(|x| (fixed + x) * noise(&mut random, deviation))).collect());
        let all: Vec<_> = (0..50).flat_map(|_| study()).collect();
        let share = |test: &dyn Fn(&Forecast) -> bool| all.iter().filter(|one| test(one)).count() as f64 / 500.0;
        let (declined, bent) = (share(&|one| one.declined.is_some()), share(&|one| one.power.is_some()));
        let covered = share(&|one| holds(one.at_target(), fixed + 80.0));
        assert!(
            declined <= 0.04 && bent <= 0.12 && covered >= 0.88,
            "{deviation} {fixed}: {declined} {bent} {covered}"
        );
    }
}

#[test]
fn level_work_takes_a_slope_only_beyond_the_noise() {
    let known = Knowledge { noise: Some(0.05), is_level: true, ..Knowledge::default() };
    let value = |series| forecasts_knowing(vec![(series, known)])[0].prediction.unwrap().value;
    assert!(value(of(|x| 1.0 + x / 100.0)) < 1.05);
    assert!((value(of(|x| 1.0 + x)) / 81.0 - 1.0).abs() < 0.02);
}
