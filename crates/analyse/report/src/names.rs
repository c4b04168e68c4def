//! Shortens the names of functions.

/// What compilers append to the names of their copies of a function.
const COPIES: [&str; 8] =
    [" [clone", "._omp_fn", ".omp_outlined", ".constprop", ".isra", ".part.", ".cold", ".lto_priv"];

/// A function's name without its return type, parameters, template arguments and tags.
pub fn brief_name(name: &str) -> String {
    let whole = COPIES.iter().fold(name, |name, copy| name.split(copy).next().unwrap_or(name));
    let whole = whole.replace("(anonymous namespace)::", "");
    // Rust writes a method as `<Type as Trait>::method`.
    let mut rest = whole.strip_prefix('<').filter(|rest| rest.contains(">::")).unwrap_or(&whole);
    let (mut brief, mut depth, mut is_complete) = (String::new(), 0usize, false);
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        match letter {
            _ if depth == 0
                && brief.ends_with("operator")
                && !letter.is_alphanumeric()
                && letter != '_' =>
            {
                length = rest[length..].find('(').map_or(rest.len(), |at| length + at);
                brief += &rest[..length];
            }
            '<' | '(' | '[' => {
                (depth, is_complete) = (depth + 1, is_complete || depth == 0 && letter == '(')
            }
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ' ' if rest.starts_with(" as ") => depth += 1,
            // Qualifiers follow the parameters, and the return type comes before the name.
            ' ' if is_complete => length = rest.find("::").unwrap_or(rest.len()),
            ' ' => brief.clear(),
            _ => brief.push(letter),
        }
        rest = &rest[length..];
    }
    if brief.is_empty() || whole.starts_with(['(', '[']) { name.into() } else { brief }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_name_keeps_what_tells_it_from_others() {
        for (name, brief) in [
            ("float n::dot<std::vector<float, a<b> > >(float const*, int)", "n::dot"),
            ("grid::Solver<3>::sweep() const", "grid::Solver::sweep"),
            ("Calc(Domain&, double*) [clone ._omp_fn.0]", "Calc"),
            ("main._omp_fn.1", "main"),
            ("n::V<float>::operator<<(int)", "n::V::operator<<"),
            (
                "(anonymous namespace)::f(int) const::{lambda(int)#1}::operator()(int) const",
                "f::{lambda#1}::operator()",
            ),
            ("<a::B<u8> as c::D>::fold", "a::B::fold"),
            ("double[] Nb.dot(double[], double[])", "Nb.dot"),
            ("__main__::smooth[abi:v1](Array<double, 1>, long long)", "__main__::smooth"),
            ("(generated code)", "(generated code)"),
            ("<module>", "<module>"),
        ] {
            assert_eq!(brief_name(name), brief);
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_name_never_vanishes(name in "(operator| as |::|[aé<>() \\[\\]]){1,12}") {
            prop_assert!(!brief_name(&name).is_empty());
        }
    }
}
