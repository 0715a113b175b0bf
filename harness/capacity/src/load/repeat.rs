//! When a step that other programs disturbed is taken again.

/// The most repeats of one step.
pub const REPEATS: usize = 2;
/// Once this many steps in a row have stayed disturbed, the machine is simply busy, and repeats would only cost time.
const BUSY_STEPS: usize = 2;

/// The repeats that the next step may have, given whether each earlier one stayed disturbed.
pub fn allowed(earlier: &[bool]) -> usize {
    let in_a_row = earlier.iter().rev().take_while(|&&is_disturbed| is_disturbed).count();
    if in_a_row < BUSY_STEPS { REPEATS } else { 0 }
}

#[test]
fn repeats_pause_while_the_machine_stays_busy() {
    let histories: [&[bool]; 4] = [&[], &[false, true], &[true, true], &[true, true, false]];
    assert_eq!(histories.map(allowed), [2, 2, 0, 2]);
}
