//! The C front end: it preprocesses, parses with tree-sitter, and converts the tree to
//! [`crate::syntax`].

mod condition;
mod declarations;
mod expressions;
pub mod literals;
mod macros;
pub mod preprocess;
mod reader;
mod standard;
mod statements;
mod text;
pub mod tokens;

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, Parser};

use self::preprocess::Preprocessor;
use self::reader::Reader;
use self::text::ParserInput;
use crate::SourceError;
use crate::dialect::Dialect;
use crate::syntax::{Function, Name, TranslationUnit};

/// The parser's error recovery can take very long on text that is not C at all.
const PARSE_TIMEOUT: Duration = Duration::from_secs(60);

pub fn read(
    file: &Name,
    text: &str,
    dialect: &Dialect,
    preprocessor: &mut Preprocessor,
) -> Result<TranslationUnit, SourceError> {
    let source = ParserInput::new(&preprocessor.run(file, text, 0)?)?;
    let (mut parser, started) = (Parser::new(), Instant::now());
    let mut gives_up = |_: &_| started.elapsed() > PARSE_TIMEOUT;
    let tree = parser.set_language(&tree_sitter_c::LANGUAGE.into()).ok().and_then(|()| {
        let mut from = |offset: usize, _| source.text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(
            &mut from,
            None,
            Some(ParseOptions::new().progress_callback(&mut gives_up)),
        )
    });
    let tree = tree.ok_or_else(|| SourceError::new(file, 1, "this cannot be parsed as C"))?;

    let mut reader = Reader {
        source: &source,
        dialect,
        unit: TranslationUnit::default(),
        type_names: HashMap::new(),
        typedef_chain: Cell::new(0),
        region: None,
        depth: 0,
    };
    let mut top_level_statements = Vec::new();
    reader.top_level(tree.root_node(), &mut top_level_statements);
    if let Some(error) = first_error(tree.root_node()) {
        let (file, line) = (source.file_at(error.start_byte()), source.line_at(error.start_byte()));
        reader.unit.warnings.push(format!(
            "{file}:{line}: this cannot be parsed as C, so loops near it may be missing"
        ));
    }
    let mut unit = reader.unit;
    unit.functions.push(Function {
        name: "".into(),
        file: file.clone(),
        parameters: Vec::new(),
        has_plain_arguments: false,
        body: top_level_statements,
    });
    Ok(unit)
}

fn first_error(mut node: Node) -> Option<Node> {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    node.has_error().then_some(node)
}
