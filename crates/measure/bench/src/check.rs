//! Checks generated code against a reference evaluation of its kernel.

use std::sync::Arc;

use eaves_kernel::{BuildOptions, Kernel};

use crate::{Arrays, BenchError, Placement, Routine, Storage};

/// A second pass shows that the loop resets its pointers and counters.
const PASSES: usize = 2;

fn small_arrays(kernel: &Arc<Kernel>, build: &BuildOptions) -> Result<Arrays, BenchError> {
    let shifts = build.shifts.iter().enumerate();
    let placements =
        shifts.map(|(array, &shift)| Placement { array, nodes: None, shift }).collect();
    Arrays::new(kernel, build.iterations, &Storage { placements, ..Storage::default() })
}

/// Fails unless every element matches the reference and all padding is unchanged.
pub fn check(kernel: &Arc<Kernel>, build: &BuildOptions) -> Result<(), BenchError> {
    let (routine, mut arrays) = (Routine::new(kernel, build)?, small_arrays(kernel, build)?);
    let before: Vec<_> = (0..kernel.arrays.len())
        .map(|array| arrays.contents(array, build.variant.staggered))
        .collect();
    let initial = |array: usize, subscript: i64| before[array].at(subscript);
    let reference = kernel.reference(build.iterations, PASSES, initial);

    let mut frame = routine.code.frame();
    routine.run(&mut frame, Some(&mut arrays), PASSES as u64);
    let wrong = |what: String, found: f64, expected: f64| {
        Err(BenchError::WrongResult(format!("{what} is {found}, not {expected}, with {build:?}")))
    };
    for (number, array) in kernel.arrays.iter().enumerate() {
        let after = arrays.contents(number, build.variant.staggered);
        for (subscript, found) in (after.first_subscript..).zip(after.values) {
            let old = initial(number, subscript);
            let expected =
                array.is_written.then(|| reference.stored.get(&(number, subscript))).flatten();
            if !expected.map_or(found == old, |expected| expected.allows(found)) {
                let expected = expected.map_or(old, |expected| expected.value);
                return wrong(format!("{}[{subscript}]", array.name), found, expected);
            }
        }
    }
    let mut results = routine.code.results(&frame).into_iter().zip(reference.results);
    match results.find(|(found, expected)| !expected.allows(*found)) {
        Some((found, expected)) => wrong("a reduction".into(), found, expected.value),
        None => Ok(()),
    }
}

/// Whether repeated passes drive stored values to zero, infinity or NaN.
pub(crate) fn degenerates(kernel: &Arc<Kernel>, build: &BuildOptions) -> Result<bool, BenchError> {
    let build = BuildOptions { iterations: build.iterations.min(16), ..build.clone() };
    let (routine, mut arrays) = (Routine::new(kernel, &build)?, small_arrays(kernel, &build)?);
    routine.run(&mut routine.code.frame(), Some(&mut arrays), 5000);
    let mut written = (0..kernel.arrays.len()).filter(|&array| kernel.arrays[array].is_written);
    Ok(written.any(|array| {
        arrays
            .contents(array, build.variant.staggered)
            .values
            .iter()
            .any(|value| !value.is_normal())
    }))
}

/// Reduces the trip count so that the check is quick. The code is otherwise the same.
pub(crate) fn shortened(kernel: &Kernel, build: BuildOptions) -> BuildOptions {
    let block = build.variant.unroll * build.variant.split * build.target.lanes(kernel.precision);
    BuildOptions { iterations: build.iterations.min(3 * block + build.iterations % block), ..build }
}

#[cfg(test)]
mod tests;
