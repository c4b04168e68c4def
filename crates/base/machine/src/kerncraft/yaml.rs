//! Parses YAML into a tree whose nodes know their line. The limits on size and depth apply with all
//! aliases expanded.

use std::collections::HashMap;
use std::rc::Rc;

use eaves_text::ValueError;
use yaml_rust2::parser::{Event, Parser};

const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 1_000_000;

/// A problem in a YAML file.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{problem}")]
pub struct YamlError {
    /// The line, counted from 1.
    pub line: usize,
    problem: ValueError,
}

impl YamlError {
    fn new(line: usize, problem: impl Into<String>) -> Self {
        Self { line, problem: ValueError::new(problem) }
    }
}

/// A scalar, a list or a map.
#[derive(Default)]
pub struct Node {
    pub line: usize,
    pub text: String,
    /// The items of a list, or a map's keys and values in turn.
    pub items: Vec<Rc<Node>>,
    is_map: bool,
    descendants: usize,
    /// The number of levels below this node.
    height: usize,
}

pub fn parse(text: &str) -> Result<Rc<Node>, YamlError> {
    let mut parser = Parser::new_from_str(text);
    let (mut open, mut anchors) = (Vec::<(Node, usize)>::new(), HashMap::<usize, Rc<Node>>::new());
    loop {
        let (event, marker) = parser
            .next_token()
            .map_err(|error| YamlError::new(error.marker().line(), error.info()))?;
        let new = Node {
            line: marker.line(),
            is_map: matches!(event, Event::MappingStart(..)),
            ..Node::default()
        };
        let (done, anchor) = match event {
            Event::MappingStart(..) | Event::SequenceStart(..) if open.len() == MAX_DEPTH => {
                return Err(new.error(format!("this is nested more than {MAX_DEPTH} levels deep")));
            }
            Event::MappingStart(anchor, _) | Event::SequenceStart(anchor, _) => {
                open.push((new, anchor));
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                open.pop().map(|(node, anchor)| (Rc::new(node), anchor)).unwrap_or_default()
            }
            Event::Scalar(text, _, anchor, _) => (Rc::new(Node { text, ..new }), anchor),
            Event::Alias(anchor) => (anchors.get(&anchor).cloned().unwrap_or_default(), 0),
            Event::StreamEnd => return Ok(Rc::default()),
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, done.clone());
        }
        match open.last_mut() {
            Some((parent, _)) => parent.add_child(done, marker.line())?,
            None => return Ok(done),
        }
    }
}

impl Node {
    fn add_child(&mut self, item: Rc<Node>, line: usize) -> Result<(), YamlError> {
        (self.descendants, self.height) =
            (self.descendants + item.descendants + 1, self.height.max(item.height + 1));
        self.items.push(item);
        match self.descendants <= MAX_NODES && self.height <= MAX_DEPTH {
            true => Ok(()),
            false => Err(YamlError::new(
                line,
                format!(
                    "with its aliases expanded, this has more than a million values or {MAX_DEPTH} levels"
                ),
            )),
        }
    }

    /// The keys and values of a map, or of an ordered map, which is a list of maps.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let maps = std::iter::once(self)
            .chain(self.items.iter().map(|item| &**item).filter(|_| !self.is_map));
        maps.filter(|it| it.is_map)
            .flat_map(|map| map.items.as_chunks().0)
            .map(|[key, value]| (key.text.as_str(), &**value))
    }

    /// Returns `None` also for a null, and for a placeholder that has yet to be filled in.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let is_blank = |it: &Node| {
            it.items.is_empty()
                && (matches!(it.text.as_str(), "" | "~" | "null")
                    || it.text.starts_with("INFORMATION_REQUIRED"))
        };
        self.entries()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
            .filter(|it| !is_blank(it))
    }

    pub fn require(&self, key: &str) -> Result<&Node, YamlError> {
        self.get(key)
            .ok_or_else(|| self.error(format!("`{key}` is missing here, or not filled in")))
    }

    pub fn error(&self, problem: impl Into<String>) -> YamlError {
        YamlError::new(self.line, problem)
    }

    /// Parses a scalar, and adds its line to any error.
    pub fn read<T>(
        &self,
        read: impl FnOnce(&str) -> Result<T, ValueError>,
    ) -> Result<T, YamlError> {
        read(self.text.trim()).map_err(|problem| YamlError { line: self.line, problem })
    }
}
