//! Gives an array its name and its place: a declaration, or the user's line that allocates it.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use eaves_profile::data::Array;
use eaves_profile::{CallSite, Profile};
use regex_lite::Regex;

use crate::document::{Place, Row};
use crate::excerpt;
use crate::frames::Frames;
use crate::kinds::{Scope, Storage};

/// A function that allocates for its callers is passed over, up to this depth.
const MAX_WRAPPERS: usize = 3;

/// Arrays with the same key are one row.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Call(CallSite),
    Variable(usize, u64),
    Named(String),
}

pub struct Namer<'a> {
    profile: &'a Profile,
    frames: Option<Frames<'a>>,
    /// The calls of each allocation that a user could change, the innermost first.
    stacks: Vec<Vec<CallSite>>,
}

impl<'a> Namer<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let frames = profile.sampling.as_ref().ok().map(|it| Frames::new(profile, &it.stacks));
        let stacks = frames.as_ref().map_or_else(Vec::new, |frames| {
            let mut stacks =
                Vec::from_iter(frames.stacks.allocations.iter().map(|it| changeable(frames, it)));
            (0..MAX_WRAPPERS).for_each(|_| drop_wrappers(frames, &mut stacks));
            stacks
        });
        Self { profile, frames, stacks }
    }

    /// The text of a place's line, after those that it continues in Fortran.
    fn statement(&self, place: &Place) -> Option<String> {
        let lines = self.profile.sources.get(place.file.as_ref()?)?.get(..place.line? as usize)?;
        let (own, earlier) = lines.split_last()?;
        let continued =
            Vec::from_iter(earlier.iter().rev().map_while(|it| it.trim_end().strip_suffix('&')));
        Some(continued.into_iter().rev().chain([&own[..]]).collect())
    }

    pub fn name(&self, array: &Array) -> (Key, Row) {
        let scope = |storage| Scope::Data(storage).into();
        let other = |name: &str| {
            (
                Key::Named(name.into()),
                Row { name: name.into(), scope: scope(Storage::Other), ..Row::default() },
            )
        };
        match array {
            Array::Allocation { stack, .. } => {
                let call = self.stacks.get(*stack).and_then(|it| it.first());
                let Some((frames, &call)) = self.frames.as_ref().zip(call) else {
                    return other("(a runtime's blocks)");
                };
                let row = frames.row(call.frame);
                let statement = row.place.as_ref().and_then(|it| self.statement(it));
                let variable = statement.and_then(|it| allocated_variable(&it, call.column));
                let name = variable.unwrap_or_else(|| format!("(in {})", row.name));
                (Key::Call(call), Row { name, scope: scope(Storage::Allocation), ..row })
            }
            Array::Variable { name, module, address, source, .. } => {
                let line = source.file.as_ref().zip(source.line);
                let place = Place {
                    module: self.profile.modules[*module].path.clone(),
                    address: *address,
                    file: source.file.clone(),
                    line: source.line,
                    source: Vec::from_iter(
                        line.and_then(|(file, line)| excerpt::line_of(self.profile, file, line)),
                    ),
                    ..Place::default()
                };
                let (name, scope) = (name.clone(), scope(Storage::Variable));
                (
                    Key::Variable(*module, *address),
                    Row { name, scope, place: Some(place), ..Row::default() },
                )
            }
            Array::File(path) => {
                other(&format!("(data of {})", path.rsplit('/').next().unwrap_or(path)))
            }
            Array::Stacks => other("(stacks)"),
            Array::Heap => other("(other blocks of the heap)"),
            Array::Other => other("(other memory)"),
        }
    }
}

/// The calls in the user's own source, or else those of any code but a runtime.
fn changeable(frames: &Frames<'_>, calls: &[CallSite]) -> Vec<CallSite> {
    let only = |test: &dyn Fn(usize) -> bool| {
        Vec::from_iter(calls.iter().copied().filter(|it| test(it.frame)))
    };
    Some(only(&|it| frames.is_own(it)))
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| only(&|it| !frames.is_runtime(it)))
}

/// A wrapper allocates at one line, and either has several callers or says so in its name.
fn drop_wrappers(frames: &Frames<'_>, stacks: &mut [Vec<CallSite>]) {
    let function = |call: &CallSite| {
        let frame = &frames.stacks.frames[call.frame];
        frame.source.function.clone().ok_or(frame.function)
    };
    let mut functions = HashMap::<_, (HashSet<_>, HashSet<CallSite>)>::new();
    for (own, outer) in stacks.iter().filter_map(|it| it.split_first()) {
        let (lines, callers) = functions.entry(function(own)).or_default();
        lines.insert(frames.stacks.frames[own.frame].source.line);
        callers.extend(outer.first());
    }
    for stack in stacks.iter_mut().filter(|it| it.len() > 1) {
        let (lines, callers) = &functions[&function(&stack[0])];
        let name = function(&stack[0]).unwrap_or_else(|_| frames.symbol(stack[0].frame).into());
        let name = crate::brief_name(&name).to_lowercase();
        if lines.len() == 1
            && (callers.len() > 1 || name.ends_with("alloc") || name.ends_with("allocate"))
        {
            stack.remove(0);
        }
    }
}

/// The variable that a line allocates. The column of the call chooses among several.
fn allocated_variable(line: &str, column: Option<u32>) -> Option<String> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"posix_memalign\s*\((?:\s*\([^)]*\))?\s*&\s*NAME",
            r"NAME\s*(?:\.|->)\s*(?:resize|reserve|assign|push_back|emplace_back)\s*\(",
            r"NAME\)?(?:\[[^\]]*\])*\s*=[^=]",
            r"(?:[^-]>|\),)\s*NAME\s*\(",
        ];
        let name = r"((?:[A-Za-z_]\w*(?:\.|->))*[A-Za-z_]\w*)";
        Regex::new(&forms.join("|").replace("NAME", name)).expect("the pattern is valid")
    });
    if line.trim_start().to_lowercase().starts_with("allocate") && !line.contains(';') {
        return only_fortran_array(line);
    }
    let found = Vec::from_iter(
        FORMS.captures_iter(line).filter_map(|it| it.iter().skip(1).flatten().next()),
    );
    let own = match (&found[..], column) {
        ([only], _) => only,
        (several, Some(column)) => several.iter().rfind(|it| it.start() < column as usize)?,
        _ => return None,
    };
    Some(own.as_str().into())
}

/// The array of an `allocate` statement, unless it has several.
fn only_fortran_array(line: &str) -> Option<String> {
    static BOUNDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\([^()]*\)").expect("the pattern is valid"));
    let mut list = line.get(line.find('(')? + 1..line.rfind(')')?)?.to_owned();
    while let std::borrow::Cow::Owned(shorter) = BOUNDS.replace_all(&list, "") {
        list = shorter;
    }
    let arrays = Vec::from_iter(list.split(',').filter(|it| !it.contains('=')));
    let [only] = arrays[..] else { return None };
    Some(only.rsplit('%').next()?.trim().into())
}

/// How a sentence refers to an array.
pub fn label(row: &Row) -> String {
    match (row.name.starts_with('('), row.location()) {
        (true, Some(place)) => format!("the one allocated at {place}"),
        (false, Some(place)) if row.place.as_ref().is_some_and(|it| it.line.is_some()) => {
            format!("`{}` ({place})", row.name)
        }
        _ => format!("`{}`", row.name),
    }
}

#[test]
fn a_line_names_the_variable_that_it_allocates() {
    for (line, column, name) in [
        ("  double *a = malloc(n * sizeof *a);", None, Some("a")),
        ("double *a = malloc(n), *b = malloc(n);", Some(29), Some("b")),
        ("double *a = malloc(n), *b = malloc(n);", None, None),
        ("grid->rows[i] = new double[n];", None, Some("grid->rows")),
        ("double(*grid)[N] = new_grid();", None, Some("grid")),
        ("m_x.resize(count);", None, Some("m_x")),
        ("std::vector<double> old(n), next(n);", Some(35), Some("next")),
        ("if (posix_memalign((void **)&p, 64, n) != 0)", None, Some("p")),
        ("ALLOCATE(chunk%tiles(t)%field%energy (lo(1):n, 2), stat=s)", None, Some("energy")),
        ("allocate(a(n), b(n))", Some(20), None),
        ("return malloc(n);", None, None),
    ] {
        assert_eq!(allocated_variable(line, column).as_deref(), name, "{line}");
    }
}
