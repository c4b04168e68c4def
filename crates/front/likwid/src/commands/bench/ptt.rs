//! Parses a user's `.ptt` kernel, which consists of declarations, assembly that runs once, `LOOP
//! STRIDE`, and the loop's body.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use eaves_text::{Mistake, stem};

use super::properties::{Element, Instructions, Properties};

const MAX_STREAMS: u64 = 38;
const MAX_NUMBER: u64 = 1_000_000;
/// The keywords that declare a number.
const NUMBERS: [&str; 9] =
    ["STREAMS", "FLOPS", "BYTES", "LOOP", "LOADS", "STORES", "INSTR_CONST", "INSTR_LOOP", "UOPS"];

/// A line of assembly.
#[derive(Debug, PartialEq)]
pub struct Line {
    /// Its number in the file, counting from 1.
    pub number: usize,
    pub text: String,
}

#[derive(Debug, PartialEq)]
pub struct Ptt {
    pub path: PathBuf,
    pub declared: Properties,
    /// The assembly that runs once, before the loop.
    pub prologue: Vec<Line>,
    pub body: Vec<Line>,
}

pub fn is_ptt(path: &Path) -> bool {
    eaves_text::has_extension(path, "ptt")
}

/// The kernels in the user's directory for this architecture, by name.
pub fn installed() -> BTreeMap<String, PathBuf> {
    let architecture = if cfg!(target_arch = "x86_64") { "x86-64" } else { "armv8" };
    let directory = std::env::home_dir().map(|home| home.join(".likwid/bench").join(architecture));
    eaves_text::files_in(directory.as_slice(), "ptt").map(|path| (stem(&path), path)).collect()
}

/// A declaration's value, without a comment after it.
fn value_of(rest: &str) -> &str {
    rest.split(['#', ';']).next().and_then(|it| it.split("//").next()).unwrap_or(rest).trim()
}

impl Ptt {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text =
            eaves_text::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::parse(path, &text)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Mistake> {
        let file = path.display().to_string();
        let mut numbers: BTreeMap<&str, u64> = BTreeMap::new();
        let (mut element, mut description) = (None, None);
        let (mut prologue, mut body, mut end) = (Vec::new(), Vec::new(), 0);
        for (index, whole) in text.split_inclusive('\n').enumerate() {
            let offset = end + whole.len()
                - whole.trim_start().len().max(usize::from(whole.ends_with('\n')));
            end += whole.len();
            let mistake = |problem: String| Mistake::new(&file, text, offset, problem);
            let line = whole.trim();
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let (keyword, value) = (word.to_ascii_uppercase(), value_of(rest));
            // `loop LABEL` is an instruction.
            let is_instruction = word == "loop" && value.parse::<i64>().is_err();
            let is_repeated = match NUMBERS
                .iter()
                .find(|known| **known == keyword && !is_instruction)
            {
                Some(&key) => {
                    let range = match key {
                        "STREAMS" => 1..=MAX_STREAMS,
                        "LOOP" => 1..=MAX_NUMBER,
                        _ => 0..=MAX_NUMBER,
                    };
                    let number = value.parse().ok().filter(|number| range.contains(number));
                    let number = number.ok_or_else(|| {
                        let (min, max) = range.into_inner();
                        mistake(format!("{key} takes a whole number from {min} to {max}"))
                    })?;
                    numbers.insert(key, number).is_some()
                }
                None if keyword == "TYPE" => element
                    .replace(match value.to_ascii_uppercase().as_str() {
                        "DOUBLE" => Element::Double,
                        "SINGLE" => Element::Single,
                        "INT" => Element::Integer,
                        _ => return Err(mistake("TYPE is DOUBLE, SINGLE or INT".into())),
                    })
                    .is_some(),
                None if keyword == "DESC" => description.replace(rest.trim().to_owned()).is_some(),
                None => {
                    let part = if numbers.contains_key("LOOP") { &mut body } else { &mut prologue };
                    part.extend(
                        (!line.is_empty())
                            .then(|| Line { number: index + 1, text: line.to_owned() }),
                    );
                    false
                }
            };
            if is_repeated {
                return Err(mistake(format!("{keyword} is declared twice")));
            }
        }
        let missing =
            |key: &str| Mistake::new(&file, text, 0, format!("the kernel has no {key} line"));
        let optional = |key| numbers.get(key).copied();
        let required = |key| optional(key).ok_or_else(|| missing(key));
        let declared = Properties {
            name: stem(path),
            description: description.unwrap_or_default(),
            streams: required("STREAMS")? as usize,
            element: element.ok_or_else(|| missing("TYPE"))?,
            flops: required("FLOPS")?,
            bytes: required("BYTES")?,
            stride: required("LOOP")?,
            loads: optional("LOADS"),
            stores: optional("STORES"),
            instructions: Instructions {
                once: optional("INSTR_CONST"),
                in_loop: optional("INSTR_LOOP"),
                micro_operations: optional("UOPS"),
            },
        };
        Ok(Self {
            path: path.to_owned(),
            declared,
            prologue,
            body: Some(body).filter(|body| !body.is_empty()).ok_or_else(|| {
                Mistake::new(&file, text, text.trim_end().len(), "no instruction follows LOOP")
            })?,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TEXT: &str =
        "STREAMS 2\nTYPE SINGLE\nFLOPS 1\nBYTES 8\nDESC a # b\nnop\nLOOP 4\nloop 1b\n";

    fn parse(text: &str) -> Result<Ptt, Mistake> {
        Ptt::parse("k.ptt".as_ref(), text)
    }

    #[test]
    fn declarations_read_the_same_in_any_case_and_spacing() {
        let plain = parse(TEXT).unwrap();
        let Properties { streams, stride, description, .. } = &plain.declared;
        assert_eq!((*streams, *stride, description.as_str()), (2, 4, "a # b"));
        assert_eq!(
            (&plain.prologue[..], &plain.body[..]),
            (
                &[Line { number: 6, text: "nop".into() }][..],
                &[Line { number: 8, text: "loop 1b".into() }][..]
            )
        );
        let typed = TEXT
            .replace("TYPE SINGLE", " type\tsingle // 4 B")
            .replace("LOOP 4", "loop  4 # one vector");
        assert_eq!(parse(&typed).unwrap(), plain);
    }

    #[test]
    fn a_mistake_has_its_line() {
        for (from, to, said) in [
            ("STREAMS 2", "STREAMS 39", "k.ptt:1:1: STREAMS takes a whole number from 1 to 38"),
            ("SINGLE", "HALF", "k.ptt:2:1: TYPE is"),
            ("LOOP 4", "  LOOP 0", "k.ptt:7:3: LOOP takes"),
            ("nop", "FLOPS 2", "k.ptt:6:1: FLOPS is declared twice"),
            ("BYTES 8", "", "no BYTES line"),
            ("loop 1b", "", "no instruction follows"),
        ] {
            let message = parse(&TEXT.replace(from, to)).unwrap_err().to_string();
            assert!(message.contains(said), "{message}");
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_changed_file_is_refused_or_within_the_limits(
            at in 0..TEXT.len(),
            text in "(LOOP|STREAMS|é|\n| |[0-9]{1,22}|-|#){0,4}",
        ) {
            if let Ok(Ptt { declared: file, .. }) = parse(&[&TEXT[..at], &text, &TEXT[at..]].concat()) {
                prop_assert!((1..=38).contains(&file.streams) && (1..=MAX_NUMBER).contains(&file.stride));
            }
        }
    }
}
