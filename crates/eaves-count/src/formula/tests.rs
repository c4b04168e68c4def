use proptest::prelude::*;

use super::*;
use crate::cause;
use crate::seeded;

fn evaluate(text: &str, loads: Figure, stores: Figure) -> Figure {
    Formula::parse(text)
        .unwrap()
        .evaluate(|quantity| if quantity.name == "loads" { loads } else { stores })
}

fn exact(value: f64) -> Figure {
    Figure::new(value, Origin::Exact)
}

#[test]
fn operators_bind_as_in_arithmetic() {
    for (text, expected) in [
        ("1 + 2 * 3", 7.0),
        ("8 - 2 - 1", 5.0),
        ("8 / 2 / 2", 2.0),
        ("-loads * -(1 + 1)", 12.0),
        ("1.0E-3*LOADS/\n\tStores", 0.002),
        ("1e+1-1", 9.0),
        ("max(loads, 2) - min(.5, stores)", 5.5),
    ] {
        assert_eq!(evaluate(text, exact(6.0), exact(3.0)), exact(expected), "{text}");
    }
}

#[test]
fn a_result_has_the_weakest_origin_of_its_inputs() {
    let scaled = Figure::Known { value: 4.0, origin: Origin::Scaled, share: 0.5 };
    assert_eq!(
        evaluate("loads / stores", exact(8.0), scaled),
        Figure::Known { value: 2.0, origin: Origin::Scaled, share: 0.5 }
    );
    assert_eq!(
        evaluate("loads / stores", Figure::new(8.0, Origin::Perturbed), scaled).origin(),
        Origin::Perturbed
    );
    let missing = Figure::Unavailable(&cause::NEEDS_PMU);
    for text in ["0 * loads", "stores / loads", "loads / 0", "max(stores, loads)"] {
        assert_eq!(evaluate(text, missing, exact(1.0)), missing, "{text}");
    }
}

#[test]
fn nothing_is_infinite() {
    assert_eq!(
        evaluate("loads / stores", exact(0.0), exact(0.0)).cause(),
        Some(&cause::ZERO_DIVISOR)
    );
    assert_eq!(evaluate("1e300 * loads", exact(1e300), exact(0.0)).cause(), Some(&cause::OVERFLOW));
}

#[test]
fn a_difference_of_multiplexed_events_is_never_negative() {
    let scaled = |value| Figure::Known { value, origin: Origin::Scaled, share: 0.5 };
    assert_eq!(evaluate("loads - stores", scaled(99.0), scaled(100.0)), scaled(0.0));
    assert_eq!(evaluate("loads - stores", exact(99.0), exact(100.0)), exact(-1.0));
}

#[test]
fn an_error_points_at_its_place() {
    for (text, offset, words) in [
        ("1 + flop_dp", 4, "did you mean flops_dp?"),
        ("(1 + 2", 6, "expected ')'"),
        ("loads stores", 6, "expected + - * or /"),
        ("1,5 * loads", 1, "found ','"),
        ("2 * 1e999", 4, "not a number"),
        ("min(1)", 5, "expected ','"),
        ("", 0, "expected a number"),
    ] {
        let error = Formula::parse(text).unwrap_err();
        assert!(error.offset == offset && error.to_string().contains(words), "{text}: {error:?}");
    }
}

#[test]
fn depth_is_limited_and_length_is_not() {
    for opening in ["(", "-", "min(1,"] {
        assert!(
            Formula::parse(&opening.repeat(1_000_000)).unwrap_err().to_string().contains("64 deep")
        );
    }
    assert_eq!(evaluate(&("1+".repeat(200_000) + "1"), exact(0.0), exact(0.0)), exact(200_001.0));
}

/// Fully bracketed text, with its value.
fn expression() -> impl Strategy<Value = (String, f64)> {
    let leaf = prop_oneof![
        (0u8..100).prop_map(|number| (number.to_string(), number.into())),
        Just(("loads".to_owned(), 6.0))
    ];
    leaf.prop_recursive(6, 40, 2, |inner| {
        (inner.clone(), 0..4, inner).prop_map(|((left, a), operator, (right, b))| match operator {
            0 => (format!("({left} + {right})"), a + b),
            1 => (format!("({left}-{right})"), a - b),
            2 => (format!("({left}*\n{right})"), a * b),
            _ => (format!("max({left}, {right})"), f64::max(a, b)),
        })
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_expression_has_the_value_that_it_was_built_with((text, value) in expression()) {
        prop_assert_eq!(evaluate(&text, exact(6.0), exact(0.0)), exact(value));
    }

    #[test]
    fn any_text_gives_a_formula_or_a_place_in_it(text in "([-+*/(),.0-9eE é\n]|loads|min){0,12}") {
        match Formula::parse(&text) {
            Ok(formula) => prop_assert!(formula.evaluate(|_| exact(1.0)).value().is_none_or(f64::is_finite)),
            Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
        }
    }
}
