//! Rewrites whole arrays and array sections, token by token, as the elements that a loop accesses.

use super::lines::{parenthesised, split};
use super::reader::Reader;
use crate::Scalar;
use crate::syntax::{MAX_NESTING, Type};

pub type Tokens = Vec<String>;

/// The elemental intrinsics, which apply to each element separately.
const ELEMENTAL: [&str; 57] = [
    "abs", "dabs", "iabs", "sqrt", "dsqrt", "min", "max", "amin1", "amax1", "dmin1", "dmax1",
    "real", "dble", "float", "sngl", "int", "nint", "floor", "ceiling", "mod", "modulo", "iand",
    "ior", "ieor", "merge", "sign", "dsign", "exp", "log", "log10", "sin", "cos", "tan", "asin",
    "acos", "atan", "atan2", "sinh", "cosh", "tanh", "erf", "hypot", "not", "ishft", "shiftl",
    "shiftr", "shifta", "cmplx", "dcmplx", "conjg", "dconjg", "aimag", "dimag", "imag", "dreal",
    "cabs", "cdabs",
];

/// Builds tokens from a template in which each `$` stands for the next part, in parentheses.
pub fn from_template(pattern: &str, parts: &[&[String]]) -> Tokens {
    let mut parts = parts.iter();
    let token = |token: &str| match token {
        "$" => [&["(".into()], *parts.next().unwrap_or(&&[][..]), &[")".into()]].concat(),
        _ => vec![token.to_owned()],
    };
    pattern.split(' ').flat_map(token).collect()
}

/// A subscript triplet `first:last:step`, which describes one dimension of a section.
#[derive(Clone)]
pub struct Triplet {
    pub first: Tokens,
    pub last: Tokens,
    pub step: Tokens,
}

impl Triplet {
    /// The subscript at a position, counted from 1.
    pub fn at(&self, position: &[String]) -> Tokens {
        from_template("$ + ( $ - 1 ) * $", &[&self.first, position, &self.step])
    }

    pub fn length(&self) -> Tokens {
        from_template("( $ - $ + $ ) / $", &[&self.last, &self.first, &self.step, &self.step])
    }

    pub fn tokens(&self) -> Tokens {
        from_template("$ : $ : $", &[&self.first, &self.last, &self.step])
    }

    /// Parses `first:last:step`. `whole` supplies the bounds that are omitted.
    pub fn read(tokens: &[String], whole: impl FnOnce() -> [Tokens; 2]) -> Option<Self> {
        // The two colons of `a(::2)` are a single token.
        let single = |token: &String| {
            if token == "::" { from_template(": :", &[]) } else { vec![token.clone()] }
        };
        let tokens: Tokens = tokens.iter().flat_map(single).collect();
        let [first, last, step @ ..] = &split(&tokens, ":")[..] else { return None };
        let [low, high] = whole();
        let or = |given: &[String], usual| if given.is_empty() { usual } else { given.to_vec() };
        let step = or(step.first().copied().unwrap_or_default(), from_template("1", &[]));
        Some(Self { first: or(first, low), last: or(last, high), step })
    }
}

enum Subscript {
    Triplet(Triplet),
    /// A scalar or vector subscript.
    Expression(Tokens),
}

/// One name in a designator, with its subscripts.
struct PartReference {
    name: String,
    subscripts: Vec<Subscript>,
}

/// A reference to a variable or to a part of one, such as `grid%cells(:, j)%mass`.
pub struct Designator {
    /// The names with their subscripts. A whole array has one triplet for each dimension.
    parts: Vec<PartReference>,
    pub element: Option<Type>,
    /// Whether this is a whole array and not a section, so that it keeps its declared lower bounds.
    pub is_whole: bool,
}

impl Designator {
    /// The name of a whole array, without its triplets.
    pub fn name(&self) -> Tokens {
        let mut tokens = self.tokens(|_, _| Tokens::new(), <[String]>::to_vec);
        tokens.truncate(tokens.iter().rposition(|it| it == "(").unwrap_or(tokens.len()));
        tokens
    }

    pub fn ranges(&self) -> impl Iterator<Item = &Triplet> {
        self.parts.iter().flat_map(|part| &part.subscripts).filter_map(
            |subscript| match subscript {
                Subscript::Triplet(range) => Some(range),
                Subscript::Expression(_) => None,
            },
        )
    }

    /// Writes the designator, mapping each triplet and its index through `range`, and other
    /// subscripts through `plain`.
    pub fn tokens(
        &self,
        mut range: impl FnMut(usize, &Triplet) -> Tokens,
        mut plain: impl FnMut(&[String]) -> Tokens,
    ) -> Tokens {
        let mut ranges = 0..;
        let mut subscript = |subscript: &Subscript| match subscript {
            Subscript::Triplet(own) => range(ranges.next().unwrap_or_default(), own),
            Subscript::Expression(tokens) => plain(tokens),
        };
        let parts = self.parts.iter().map(|PartReference { name, subscripts }| {
            let listed: Vec<Tokens> = subscripts.iter().map(&mut subscript).collect();
            let listed =
                (!listed.is_empty()).then(|| from_template("$", &[&listed.join(&",".to_owned())]));
            [vec![name.clone()], listed.unwrap_or_default()].concat()
        });
        parts.collect::<Vec<_>>().join(&"%".to_owned())
    }
}

/// The name of the loop variable for a dimension, counted from 0. No source identifier can clash
/// with it.
pub fn counter(dimension: usize) -> String {
    format!("dimension {}", dimension + 1)
}

impl Reader {
    /// Parses the declared variable at the start of `tokens`, and returns it with the remaining
    /// tokens.
    pub(super) fn designator_at<'a>(
        &self,
        tokens: &'a [String],
    ) -> Option<(Designator, &'a [String])> {
        let (mut name, mut rest) = tokens.split_first()?;
        let mut of_type = Some(self.type_of(name)?);
        let mut found = Designator { parts: Vec::new(), element: None, is_whole: false };
        loop {
            let named = &tokens[..tokens.len() - rest.len()];
            let mut rank = 0;
            while let Some(Type::Array { of, .. }) = of_type {
                (of_type, rank) = (Some(&**of), rank + 1);
            }
            let colon = [":".to_owned()];
            let subscripts = match parenthesised(rest) {
                // This is a function call or a substring.
                Some(_) if rank == 0 && of_type.is_some() => return None,
                Some((within, after)) => {
                    rest = after;
                    split(within, ",")
                }
                None => vec![&colon[..]; rank],
            };
            found.is_whole = rank > 0 && named.len() + rest.len() == tokens.len();
            let subscript = |(index, tokens): (usize, &&[String])| {
                let bound = |function: &str| {
                    let arguments = [named, &[",".into(), (index + 1).to_string()]].concat();
                    from_template(&format!("{function} $"), &[&arguments])
                };
                Triplet::read(tokens, || ["lbound", "ubound"].map(bound))
                    .map_or_else(|| Subscript::Expression(tokens.to_vec()), Subscript::Triplet)
            };
            found.parts.push(PartReference {
                name: name.clone(),
                subscripts: subscripts.iter().enumerate().map(subscript).collect(),
            });
            match rest {
                [symbol, member, after @ ..] if symbol == "%" && found.parts.len() < 16 => {
                    (name, rest, of_type) = (member, after, self.member_type(of_type, member));
                }
                _ => return Some((Designator { element: of_type.cloned(), ..found }, rest)),
            }
        }
    }

    pub(super) fn member_type(&self, record: Option<&Type>, member: &str) -> Option<&Type> {
        let record = match record? {
            Type::Record(record) => record,
            Type::Scalar(Scalar::Complex(4)) => {
                return Some(const { &Type::Scalar(Scalar::Real(4)) });
            }
            Type::Scalar(Scalar::Complex(_)) => {
                return Some(const { &Type::Scalar(Scalar::Real(8)) });
            }
            _ => return None,
        };
        self.unit.records.get(record)?.iter().find(|it| &*it.name == member).map(|it| &it.of_type)
    }

    /// Rewrites an array expression as one element, indexed by the [`counter`]s, and adds its
    /// arrays to `arrays`.
    pub(super) fn elementwise(
        &self,
        mut tokens: &[String],
        arrays: &mut Vec<Designator>,
        depth: usize,
    ) -> Tokens {
        let mut done = Tokens::new();
        while let Some((token, after)) = tokens.split_first().filter(|_| depth < MAX_NESTING / 8) {
            let is_keyword = after.first().is_some_and(|it| it == "=");
            if let Some((found, after)) = self.designator_at(tokens).filter(|_| !is_keyword) {
                let mut listed = Vec::new();
                done.extend(found.tokens(
                    |index, range| range.at(&[counter(index)]),
                    |subscript| self.elementwise(subscript, &mut listed, depth + 1),
                ));
                arrays.extend(Some(found).filter(|it| it.ranges().next().is_some()));
                arrays.extend(listed);
                tokens = after;
                continue;
            }
            let is_call = token.starts_with(char::is_alphabetic) && !ELEMENTAL.contains(&&**token);
            let rest = parenthesised(after).filter(|_| is_call).map_or(after, |(_, rest)| rest);
            done.extend_from_slice(&tokens[..tokens.len() - rest.len()]);
            tokens = rest;
        }
        [done, tokens.to_vec()].concat()
    }
}
