//! YAML as a tree that knows its places. An alias counts towards the limits as all that it stands for.

use std::collections::HashMap;
use std::rc::Rc;

use yaml_rust2::parser::{Event, Parser};

const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 1_000_000;

/// A line, counted from 1, and what is wrong there.
pub type Flaw = (usize, String);

#[derive(Default)]
pub struct Node {
    pub line: usize,
    pub text: String,
    /// Of a list; of a map, keys and values in turn.
    pub items: Vec<Rc<Node>>,
    is_map: bool,
    /// How many nodes lie below it, and how far down.
    below: usize,
    height: usize,
}

pub fn parse(text: &str) -> Result<Rc<Node>, Flaw> {
    let mut parser = Parser::new_from_str(text);
    let (mut open, mut anchors) = (Vec::<(Node, usize)>::new(), HashMap::<usize, Rc<Node>>::new());
    loop {
        let (event, marker) = parser
            .next_token()
            .map_err(|error| (error.marker().line(), error.info().to_owned()))?;
        let new = Node {
            line: marker.line(),
            is_map: matches!(event, Event::MappingStart(..)),
            ..Node::default()
        };
        let (done, anchor) = match event {
            Event::MappingStart(..) | Event::SequenceStart(..) if open.len() == MAX_DEPTH => {
                return Err((new.line, format!("this nests more than {MAX_DEPTH} deep")));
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
            Some((parent, _)) => parent.adopt(done).map_err(|problem| (marker.line(), problem))?,
            None => return Ok(done),
        }
    }
}

impl Node {
    fn adopt(&mut self, item: Rc<Node>) -> Result<(), String> {
        (self.below, self.height) = (self.below + item.below + 1, self.height.max(item.height + 1));
        self.items.push(item);
        match self.below <= MAX_NODES && self.height <= MAX_DEPTH {
            true => Ok(()),
            false => Err(format!(
                "its aliases make this more than a million values, or nest more than {MAX_DEPTH} deep"
            )),
        }
    }

    /// Of a map, or of an ordered map, which is a list of maps.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let maps = std::iter::once(self)
            .chain(self.items.iter().map(|item| &**item).filter(|_| !self.is_map));
        maps.filter(|it| it.is_map)
            .flat_map(|map| map.items.as_chunks().0)
            .map(|[key, value]| (key.text.as_str(), &**value))
    }

    /// `None` also for a null, and for what the file's author has yet to fill in.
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

    pub fn need(&self, key: &str) -> Result<&Node, Flaw> {
        self.get(key)
            .ok_or_else(|| (self.line, format!("`{key}` is missing here, or not filled in")))
    }

    pub fn read<T>(&self, read: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Flaw> {
        read(self.text.trim()).map_err(|problem| (self.line, problem))
    }
}
