//! Reads C: the preprocessor, then tree-sitter's grammar, then that tree as [`crate::syntax`].

mod condition;
mod declarations;
mod expressions;
pub mod literals;
mod macros;
pub mod preprocess;
mod standard;
mod statements;
mod text;
pub mod tokens;

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, Parser};

use self::preprocess::Preprocessor;
use self::text::Text;
use crate::SourceError;
use crate::dialect::Dialect;
use crate::syntax::{Function, MAX_NESTING, Name, Statement, Type, Unit};

/// Recovering from errors can take long in text that is not C at all.
const PATIENCE: Duration = Duration::from_secs(60);

struct Reader<'a> {
    source: &'a Text,
    dialect: &'a Dialect,
    unit: Unit,
    /// Each with the length of the chain of typedefs behind it.
    type_names: HashMap<Name, (Type, usize)>,
    /// The longest that the present typedef builds on.
    typedef_chain: Cell<usize>,
    /// The directive of the OpenMP parallel region around.
    region: Option<String>,
    depth: usize,
}

pub fn read(
    file: &Name,
    text: &str,
    dialect: &Dialect,
    preprocessor: &mut Preprocessor,
) -> Result<Unit, SourceError> {
    let source = Text::new(&preprocessor.run(file, text, 0)?)?;
    let (mut parser, started) = (Parser::new(), Instant::now());
    let mut gives_up = |_: &_| started.elapsed() > PATIENCE;
    let tree = parser.set_language(&tree_sitter_c::LANGUAGE.into()).ok().and_then(|()| {
        let mut from = |offset: usize, _| source.text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(
            &mut from,
            None,
            Some(ParseOptions::new().progress_callback(&mut gives_up)),
        )
    });
    let tree = tree.ok_or_else(|| SourceError::new(file, 1, "this cannot be read as C"))?;

    let mut reader = Reader {
        source: &source,
        dialect,
        unit: Unit::default(),
        type_names: HashMap::new(),
        typedef_chain: Cell::new(0),
        region: None,
        depth: 0,
    };
    let mut loose = Vec::new();
    reader.top_level(tree.root_node(), &mut loose);
    if let Some(error) = first_error(tree.root_node()) {
        let (file, line) = source.place(error.start_byte());
        reader.unit.warnings.push(format!(
            "{file}:{line}: this cannot be read as C, so loops near it may be missing"
        ));
    }
    let mut unit = reader.unit;
    unit.functions.push(Function {
        name: "".into(),
        file: file.clone(),
        parameters: Vec::new(),
        has_plain_arguments: false,
        body: loose,
    });
    Ok(unit)
}

fn first_error(mut node: Node) -> Option<Node> {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    node.has_error().then_some(node)
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.source.text.get(node.byte_range()).unwrap_or_default()
    }

    fn line(&self, node: Node) -> u32 {
        self.source.place(node.start_byte()).1
    }

    /// `None` where the nesting passes the limit.
    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.depth += 1;
        let result = (self.depth < MAX_NESTING).then(|| read(self));
        self.depth -= 1;
        result
    }

    fn top_level(&mut self, parent: Node, loose: &mut Vec<Statement>) {
        for node in children(parent) {
            match node.kind() {
                "function_definition" => self.function(node),
                "declaration" => {
                    let declared = self.declarations(node);
                    self.unit.globals.extend(declared);
                }
                "ERROR" | "linkage_specification" | "declaration_list" => {
                    _ = self.deeper(|it| it.top_level(node, loose))
                }
                _ => loose.extend(self.statement(node)),
            }
        }
    }

    fn function(&mut self, node: Node) {
        let mut declarator = node.child_by_field_name("declarator");
        while let Some(outer) = declarator.filter(|it| it.kind() != "function_declarator") {
            declarator = outer.child_by_field_name("declarator");
        }
        let part = |field| declarator.and_then(|it| it.child_by_field_name(field));
        let name = part("declarator").map_or("?", |name| self.text(name)).into();
        // The declarations of an old-style definition stand before its body.
        let old_style = children(node).into_iter().filter(|it| it.kind() == "declaration");
        let listed = part("parameters").map(children).unwrap_or_default();
        let (mut parameters, mut body) = (Vec::new(), Vec::new());
        for parameter in listed.into_iter().chain(old_style) {
            if parameter.kind() == "identifier" {
                parameters.push(self.text(parameter).into());
            }
            for declared in self.parameters(parameter) {
                parameters
                    .extend((parameter.kind() != "declaration").then(|| declared.name.clone()));
                body.push(Statement::Declare(declared));
            }
        }
        for statement in node.child_by_field_name("body").map(children).unwrap_or_default() {
            body.extend(self.statement(statement));
        }
        let file = self.source.place(node.start_byte()).0;
        self.unit.functions.push(Function {
            name,
            file,
            parameters,
            has_plain_arguments: true,
            body,
        });
    }
}
