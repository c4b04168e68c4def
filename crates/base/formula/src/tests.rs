//! Tests of parsing and evaluating formulas.

use proptest::prelude::*;

use super::*;

fn parse(text: &str) -> Result<Formula<f64>, FormulaError> {
    Formula::parse(text, |name| match name.to_lowercase().as_str() {
        "loads" => Ok(6.0),
        "stores" => Ok(3.0),
        "{a/b=1,c/}" => Ok(7.0),
        _ => Err(format!("no {name}")),
    })
}

fn evaluate(text: &str) -> f64 {
    parse(text).unwrap().evaluate(|&value| value)
}

#[test]
fn an_input_is_replaced_as_if_in_brackets() {
    let expanded = parse("2 * loads").unwrap().expand(|_| parse("stores + 1")).unwrap();
    assert_eq!(expanded.evaluate(|&value| value), 8.0);
}

#[test]
fn only_a_weighted_sum_has_weights() {
    let weights = |text| {
        let formula = parse(text).unwrap();
        let terms = formula
            .weights()?
            .into_iter()
            .map(|(&input, weight)| (input, weight))
            .collect::<Vec<_>>();
        Some(terms)
    };
    assert_eq!(weights("64 * (loads - stores / 2)"), Some(vec![(6.0, 64.0), (3.0, -32.0)]));
    assert_eq!(weights("0"), Some(vec![]));
    for text in ["loads * stores", "1 / loads", "loads + 1", "max(loads, 0)"] {
        assert_eq!(weights(text), None, "{text}");
    }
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
        ("2 * {a/b=1,c/}", 14.0),
        ("max(loads, 2) - min(.5, stores)", 5.5),
    ] {
        assert_eq!(evaluate(text), expected, "{text}");
    }
}

#[test]
fn an_error_points_at_its_place() {
    for (text, offset, words) in [
        ("1 + flops", 4, "no flops"),
        ("1 + {a/b", 4, "has no '}'"),
        ("(1 + 2", 6, "expected ')'"),
        ("loads stores", 6, "expected + - * or /"),
        ("1,5 * loads", 1, "found ','"),
        ("2 * 1e999", 4, "not a number"),
        ("min(1)", 5, "expected ','"),
        ("", 0, "expected a number"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.offset == offset && error.to_string().contains(words), "{text}: {error:?}");
    }
}

#[test]
fn depth_is_limited_and_length_is_not() {
    for opening in ["(", "-", "min(1,"] {
        assert!(parse(&opening.repeat(1_000_000)).unwrap_err().to_string().contains("64 deep"));
    }
    assert_eq!(evaluate(&("1+".repeat(200_000) + "1")), 200_001.0);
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
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn an_expression_has_the_value_that_it_was_built_with((text, value) in expression()) {
        prop_assert_eq!(evaluate(&text), value);
    }

    #[test]
    fn any_text_gives_a_formula_or_a_place_in_it(text in "([-+*/(),.0-9{}eE é\n]|loads|min){0,12}") {
        match parse(&text) {
            Ok(formula) => prop_assert!(formula.inputs().count() <= text.len() && formula.evaluate(|_| 1.0f64).is_finite() || text.contains(['/', 'e', 'E'])),
            Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
        }
    }
}
