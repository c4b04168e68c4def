//! Whole arrays and sections. They are rewritten, word for word, as the elements of loops.

use super::Reader;
use super::lines::{parenthesised, split};
use crate::Scalar;
use crate::syntax::{MAX_NESTING, Type};

pub type Words = Vec<String>;

/// The intrinsics that work on each element by itself.
const ELEMENTAL: [&str; 57] = [
    "abs", "dabs", "iabs", "sqrt", "dsqrt", "min", "max", "amin1", "amax1", "dmin1", "dmax1",
    "real", "dble", "float", "sngl", "int", "nint", "floor", "ceiling", "mod", "modulo", "iand",
    "ior", "ieor", "merge", "sign", "dsign", "exp", "log", "log10", "sin", "cos", "tan", "asin",
    "acos", "atan", "atan2", "sinh", "cosh", "tanh", "erf", "hypot", "not", "ishft", "shiftl",
    "shiftr", "shifta", "cmplx", "dcmplx", "conjg", "dconjg", "aimag", "dimag", "imag", "dreal",
    "cabs", "cdabs",
];

/// Words from a pattern in which each `$` stands for the next part, in parentheses.
pub fn spelt(pattern: &str, parts: &[&[String]]) -> Words {
    let mut parts = parts.iter();
    let word = |word: &str| match word {
        "$" => [&["(".into()], *parts.next().unwrap_or(&&[][..]), &[")".into()]].concat(),
        _ => vec![word.to_owned()],
    };
    pattern.split(' ').flat_map(word).collect()
}

/// The subscripts that one dimension of a section runs through.
#[derive(Clone)]
pub struct Range {
    pub first: Words,
    pub last: Words,
    pub step: Words,
}

impl Range {
    /// Its element at a position, counted from 1.
    pub fn at(&self, position: &[String]) -> Words {
        spelt("$ + ( $ - 1 ) * $", &[&self.first, position, &self.step])
    }

    pub fn length(&self) -> Words {
        spelt("( $ - $ + $ ) / $", &[&self.last, &self.first, &self.step, &self.step])
    }

    pub fn words(&self) -> Words {
        spelt("$ : $ : $", &[&self.first, &self.last, &self.step])
    }

    /// From `first:last:step`, with the bounds of `whole` for those that are left out.
    pub fn read(words: &[String], whole: impl FnOnce() -> [Words; 2]) -> Option<Self> {
        // The two colons of `a(::2)` are one word.
        let single =
            |word: &String| if word == "::" { spelt(": :", &[]) } else { vec![word.clone()] };
        let words: Words = words.iter().flat_map(single).collect();
        let [first, last, step @ ..] = &split(&words, ":")[..] else { return None };
        let [low, high] = whole();
        let or = |given: &[String], usual| if given.is_empty() { usual } else { given.to_vec() };
        let step = or(step.first().copied().unwrap_or_default(), spelt("1", &[]));
        Some(Self { first: or(first, low), last: or(last, high), step })
    }
}

/// Such as `grid%cells(:, j)%mass`.
pub struct Designator {
    /// Each name, with its subscripts. A whole array has one range for each dimension.
    parts: Vec<(String, Vec<Result<Range, Words>>)>,
    pub element: Option<Type>,
    /// Whether it is an array as it was declared, which keeps its lower bounds.
    pub is_whole: bool,
}

impl Designator {
    /// Of a whole array, without its ranges.
    pub fn name(&self) -> Words {
        let mut words = self.words(|_, _| Words::new(), <[String]>::to_vec);
        words.truncate(words.iter().rposition(|it| it == "(").unwrap_or(words.len()));
        words
    }

    pub fn ranges(&self) -> impl Iterator<Item = &Range> {
        self.parts.iter().flat_map(|(_, subscripts)| subscripts.iter().flatten())
    }

    /// With other words for each range, given its number. Other subscripts go through `plain`.
    pub fn words(
        &self,
        mut range: impl FnMut(usize, &Range) -> Words,
        mut plain: impl FnMut(&[String]) -> Words,
    ) -> Words {
        let mut ranges = 0..;
        let mut subscript = |subscript: &Result<Range, Words>| match subscript {
            Ok(own) => range(ranges.next().unwrap_or_default(), own),
            Err(words) => plain(words),
        };
        let parts = self.parts.iter().map(|(name, subscripts)| {
            let listed: Vec<Words> = subscripts.iter().map(&mut subscript).collect();
            let listed = (!listed.is_empty()).then(|| spelt("$", &[&listed.join(&",".to_owned())]));
            [vec![name.clone()], listed.unwrap_or_default()].concat()
        });
        parts.collect::<Vec<_>>().join(&"%".to_owned())
    }
}

/// The name of the counter of the loop over one dimension, from 0. No source can spell it.
pub fn counter(dimension: usize) -> String {
    format!("dimension {}", dimension + 1)
}

impl Reader {
    /// Of a declared variable at the start of some words, with what follows it.
    pub(super) fn designator_at<'a>(
        &self,
        words: &'a [String],
    ) -> Option<(Designator, &'a [String])> {
        let (mut name, mut rest) = words.split_first()?;
        let mut of_type = Some(self.type_of(name)?);
        let mut found = Designator { parts: Vec::new(), element: None, is_whole: false };
        loop {
            let named = &words[..words.len() - rest.len()];
            let mut rank = 0;
            while let Some(Type::Array { of, .. }) = of_type {
                (of_type, rank) = (Some(&**of), rank + 1);
            }
            let colon = [":".to_owned()];
            let subscripts = match parenthesised(rest) {
                // A function, or a part of a string.
                Some(_) if rank == 0 && of_type.is_some() => return None,
                Some((within, after)) => {
                    rest = after;
                    split(within, ",")
                }
                None => vec![&colon[..]; rank],
            };
            found.is_whole = rank > 0 && named.len() + rest.len() == words.len();
            let subscript = |(index, words): (usize, &&[String])| {
                let bound = |function: &str| {
                    let arguments = [named, &[",".into(), (index + 1).to_string()]].concat();
                    spelt(&format!("{function} $"), &[&arguments])
                };
                Range::read(words, || ["lbound", "ubound"].map(bound)).ok_or_else(|| words.to_vec())
            };
            found
                .parts
                .push((name.clone(), subscripts.iter().enumerate().map(subscript).collect()));
            match rest {
                [sign, member, after @ ..] if sign == "%" && found.parts.len() < 16 => {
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
        self.unit.records.get(record)?.iter().find(|it| &*it.0 == member).map(|it| &it.1)
    }

    /// An expression for one element, in terms of the [`counter`]s. `arrays` gets those that it had.
    pub(super) fn elementwise(
        &self,
        mut words: &[String],
        arrays: &mut Vec<Designator>,
        depth: usize,
    ) -> Words {
        let mut done = Words::new();
        while let Some((word, after)) = words.split_first().filter(|_| depth < MAX_NESTING / 8) {
            let is_keyword = after.first().is_some_and(|it| it == "=");
            if let Some((found, after)) = self.designator_at(words).filter(|_| !is_keyword) {
                let mut listed = Vec::new();
                done.extend(found.words(
                    |index, range| range.at(&[counter(index)]),
                    |subscript| self.elementwise(subscript, &mut listed, depth + 1),
                ));
                arrays.extend(Some(found).filter(|it| it.ranges().next().is_some()));
                arrays.extend(listed);
                words = after;
                continue;
            }
            let is_call = word.starts_with(char::is_alphabetic) && !ELEMENTAL.contains(&&**word);
            let rest = parenthesised(after).filter(|_| is_call).map_or(after, |(_, rest)| rest);
            done.extend_from_slice(&words[..words.len() - rest.len()]);
            words = rest;
        }
        [done, words.to_vec()].concat()
    }
}
