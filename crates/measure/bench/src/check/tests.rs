//! Tests generated code in every ISA of the processor. Under an emulator that includes NEON, SVE and
//! AVX-512.

use std::sync::Arc;

use eaves_kernel::{BuildError, BuildOptions, Chains, Kernel, Library, Operation, Target, Variant};
use eaves_result::Precision;
use proptest::prelude::*;

use super::check;
use crate::host::tests::two_sockets;
use crate::{Arrays, BenchError, Routine, Storage};

/// `WIDEST_ISA_ONLY` spares a slow emulator the ISAs that the real machine has already tested.
fn targets() -> Vec<Target> {
    let all = crate::system::cpu::targets();
    let skipped = if std::env::var_os("WIDEST_ISA_ONLY").is_some() { all.len() - 1 } else { 0 };
    all[skipped..].to_vec()
}

fn kernel(text: &str, precision: Precision) -> Arc<Kernel> {
    two_sockets().load_kernel(text, precision).unwrap()
}

fn plain(kernel: &Kernel, target: Target, iterations: usize) -> BuildOptions {
    let shifts = vec![0; kernel.arrays.len()];
    BuildOptions {
        target,
        variant: kernel.default_variant(),
        non_temporal: false,
        iterations,
        shifts,
    }
}

#[test]
fn every_built_in_kernel_is_right_at_awkward_lengths() {
    println!("ISAs: {:?}", targets().iter().map(|target| target.isa).collect::<Vec<_>>());
    for (name, precision) in
        Library::built_in().names().flat_map(|name| Precision::BOTH.map(|each| (name, each)))
    {
        let kernel = kernel(name, precision);
        for target in targets() {
            let block = kernel.default_variant().unroll * target.lanes(precision);
            for iterations in [1, block - 1, 2 * block + target.lanes(precision) + 1] {
                let build = plain(&kernel, target, iterations);
                check(&kernel, &build).unwrap_or_else(|error| panic!("{name}: {error}"));
                if kernel.stores() && !kernel.is_strided() {
                    let shifts =
                        (0..kernel.arrays.len()).map(|array| array + iterations % 4).collect();
                    let build = BuildOptions { non_temporal: true, shifts, ..build };
                    check(&kernel, &build).unwrap_or_else(|error| panic!("{name}: {error}"));
                }
            }
        }
    }
}

/// This test does not rely on the reference: it computes a triad itself, and knows the sums.
#[test]
fn results_equal_arithmetic() {
    for (target, precision) in
        targets().into_iter().flat_map(|target| Precision::BOTH.map(|each| (target, each)))
    {
        let kernel = kernel(
            "a[i] = 3; s += a[i] * 2 - 0.5; m = max(m, -a[i]); b[i] = c[i] + d[i] * e[i]",
            precision,
        );
        let routine = Routine::new(&kernel, &plain(&kernel, target, 1001)).unwrap();
        let (mut frame, mut arrays) =
            (routine.code.frame(), Arrays::new(&kernel, 1001, &Storage::default()).unwrap());
        routine.run(&mut frame, Some(&mut arrays), 3);
        assert_eq!(routine.code.results(&frame), [3.0 * 1001.0 * 5.5, -3.0], "{target:?}");
        let [b, c, d, e] = [1, 2, 3, 4].map(|array| {
            let contents = arrays.contents(array, true);
            (0..1001).map(|subscript| contents.at(subscript)).collect::<Vec<_>>()
        });
        assert!((0..1001).all(|i| (b[i] - (c[i] + d[i] * e[i])).abs() < 1e-6), "{target:?}");
    }
}

#[test]
fn the_reference_refuses_a_result_that_is_slightly_off() {
    let reference =
        kernel("s += a[i]; b[i] = a[i] / 3", Precision::Single).reference(500, 2, |_, _| 1.5);
    assert!(reference.results[0].allows(1500.0) && !reference.results[0].allows(1498.5));
    let quotient = reference.stored[&(1, 7)];
    assert!(quotient.allows(0.5) && !quotient.allows(0.50001) && !quotient.allows(f64::NAN));
}

#[test]
fn many_arrays_constants_and_far_offsets_fit() {
    let terms: Vec<String> =
        (1..12).map(|n| format!("p{n} * b{n}[i+{}] + q{n} * b{n}[i-{n}]", n * 3001)).collect();
    for (target, precision) in
        targets().into_iter().flat_map(|target| Precision::BOTH.map(|each| (target, each)))
    {
        let kernel = kernel(&format!("a[i] = {}", terms.join(" + ")), precision);
        check(&kernel, &plain(&kernel, target, 77)).unwrap();
    }
}

#[test]
fn values_that_shrink_become_zero_and_never_subnormal() {
    // After 140 halvings, values between 1 and 2 would be subnormal in single precision.
    let kernel = kernel("a[i] *= 0.5", Precision::Single);
    for target in targets() {
        let routine = Routine::new(&kernel, &plain(&kernel, target, 100)).unwrap();
        let mut arrays = Arrays::new(&kernel, 100, &Storage::default()).unwrap();
        routine.run(&mut routine.code.frame(), Some(&mut arrays), 140);
        assert_eq!(arrays.contents(0, true).values[..100], [0.0; 100], "{target:?}");
    }
}

#[test]
fn too_many_live_values_are_refused() {
    let sum = (0..40).map(|n| format!("b[i+{n}]")).collect::<Vec<_>>().join(" + ");
    let kernel = kernel(&format!("a[i] = {sum}; c[i] = {sum}"), Precision::Double);
    let refusal = check(&kernel, &plain(&kernel, targets()[0], 8));
    assert!(matches!(refusal, Err(BenchError::BuildOptions(BuildError::Registers(_)))));
}

#[test]
fn probes_run_and_leave_the_callers_modes_alone() {
    for (target, operation) in
        targets().into_iter().flat_map(|target| Operation::ALL.map(|each| (target, each)))
    {
        for (precision, chains) in
            [(Precision::Double, Chains::One), (Precision::Single, Chains::Many)]
        {
            let routine = Routine::probe(operation, target, precision, chains).unwrap();
            assert_eq!(routine.is_some(), operation != Operation::Fma || target.isa.has_fma());
            routine.inspect(|routine| routine.run(&mut routine.code.frame(), None, 2));
        }
    }
    assert!((std::hint::black_box(f64::MIN_POSITIVE) / 4.0).to_bits() > 0);
}

fn any_kernel() -> impl Strategy<Value = String> {
    let leaf = r"b\[i\]|b\[i-1\]|b\[i\+9\]|c\[3\*i\+1\]|d\[k\[i\]\]|a\[i\]|t|x|2\.5";
    let expr = || {
        leaf.prop_recursive(3, 10, 2, |inner| {
            (inner.clone(), inner, 0..10usize).prop_map(|(left, right, form)| match form {
                0..6 => format!("({left} {} {right})", ["+", "-", "*", "*", "/", "+"][form]),
                6 => format!("min({left}, {right})"),
                7 => format!("max({left}, -{right})"),
                8 => format!("sqrt(abs({left}))"),
                _ => format!("({left} * {right} - {left})"),
            })
        })
    };
    let head = r"a\[i\] =|a\[i\] \+=|t =|s \+=|s -=|e\[2\*i\] =|f\[k\[i\]\] \*=";
    let statement = (head, expr()).prop_map(|(head, expr)| format!("{head} {expr}"));
    prop::collection::vec(statement, 1..4)
        .prop_map(|lines| format!("t = g[i]\n{}", lines.join("\n")))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, ..eaves_testkit::seeded() })]

    #[test]
    fn any_kernel_is_right_in_any_variant(
        text in any_kernel(), is_single: bool, non_temporal: bool, iterations in 1usize..300,
        unroll in 1usize..6, split in 1usize..4, prefetches: bool, staggered: bool, shift in 0usize..5,
    ) {
        let kernel = kernel(&text, if is_single { Precision::Single } else { Precision::Double });
        let written = || kernel.arrays.iter().filter(|array| array.is_written);
        let non_temporal = non_temporal && kernel.stores() && written().all(|array| array.name == "a");
        let split = split.min(12 / kernel.arrays.len());
        let variant = Variant { unroll, split, prefetch_bytes: if prefetches { 700 } else { 0 }, fused: shift != 4, staggered };
        for target in targets() {
            let shifts = (0..kernel.arrays.len()).map(|array| shift * array % 7).collect();
            let outcome = check(&kernel, &BuildOptions { target, variant, non_temporal, iterations, shifts });
            prop_assert!(outcome.is_ok(), "{outcome:?}");
        }
    }
}
