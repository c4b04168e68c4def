//! The user's file at one set of sizes, and the nests that were asked for.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::bail;
use eaves_model::Work;
use eaves_model::code::Code;
use eaves_model::incore::assembly::Loop;
use eaves_model::team::Division;
use eaves_source::{Found, Function, Nest, Obstacle, Options, Refusal, Source};
use indexmap::IndexSet;

use super::args::define;
use super::result::Skipped;
use super::setting::Setting;
use super::versions;
use crate::UsageError;

/// What stands in for a missing size while the others are looked for.
const ANY_SIZE: i64 = 100;

pub struct Program<'a> {
    pub setting: &'a Setting<'a>,
    pub source: Source,
    text: &'a str,
    defines: Vec<(String, String)>,
    listing: OnceCell<Result<String, String>>,
}

pub struct Chosen<'a> {
    pub function: Function<'a>,
    /// Among those of the function.
    pub position: usize,
    pub nest: Nest,
}

/// The values of a compiler's option, whether they are joined to it or follow it.
fn option_values<'a>(flags: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    let value = move |(index, flag): (usize, &'a String)| match flag.strip_prefix(option)? {
        "" => flags.get(index + 1).map(String::as_str),
        joined => Some(joined),
    };
    flags.iter().enumerate().filter_map(value)
}

impl<'a> Program<'a> {
    /// `swept` is the value of the sweep's sizes.
    pub fn read(setting: &'a Setting, text: &'a str, swept: Option<i64>) -> anyhow::Result<Self> {
        let (args, flags) = (setting.args, &setting.toolchain.flags);
        let sweep = args.sweep.iter().zip(swept).flat_map(|(sweep, value)| {
            sweep.names.iter().map(move |name| (name.clone(), value.to_string()))
        });
        let mut defines: Vec<(String, String)> = Vec::new();
        // A compiler reads `-DH=1e3` as a real number, so these are kept as they are typed.
        let as_typed = |text: &str| {
            Some((define(text).ok()?.0, text.split_once('=').map_or("1", |it| it.1).to_owned()))
        };
        for new in
            option_values(flags, "-D").filter_map(as_typed).chain(args.defines.clone()).chain(sweep)
        {
            defines.retain(|(name, _)| *name != new.0);
            defines.push(new);
        }
        let program = Self::with(setting, text, defines)?;
        program.check_sizes()?;
        match args.sweep.iter().flat_map(|sweep| &sweep.names).find_map(|name| program.unused(name))
        {
            Some(problem) => Err(UsageError(problem).into()),
            None => Ok(program),
        }
    }

    fn with(
        setting: &'a Setting,
        text: &'a str,
        defines: Vec<(String, String)>,
    ) -> anyhow::Result<Self> {
        let (args, flags) = (setting.args, &setting.toolchain.flags);
        let directories: Vec<PathBuf> = args
            .include_directories
            .iter()
            .cloned()
            .chain(option_values(flags, "-I").map(PathBuf::from))
            .chain(setting.own_headers.clone())
            .collect();
        let options = Options {
            defines: &defines,
            include_directories: &directories,
            flags,
            predefined: &|| setting.toolchain.predefined().into(),
        };
        let source = Source::parse(&args.file, text, &options)?;
        Ok(Self { setting, source, text, defines, listing: OnceCell::new() })
    }

    /// Refuses a value such as `-5` or `3.5` for a name that turns out to be a size.
    fn check_sizes(&self) -> anyhow::Result<()> {
        for (index, (name, value)) in self.defines.iter().enumerate() {
            let is_formula =
                value.starts_with(|it: char| it.is_ascii_digit() || "-+.(".contains(it));
            let is_whole = self.source.given.contains_key(&self.source.language.spelling(name));
            if !is_formula || is_whole && !value.starts_with('-') {
                continue;
            }
            let mut defines = self.defines.clone();
            defines[index].1 = ANY_SIZE.to_string();
            let Ok(other) = Self::with(self.setting, self.text, defines) else { continue };
            let is_variable = other.source.declares(name);
            if other.usable_nests() > self.usable_nests() || is_variable && !is_whole {
                let problem = format!(
                    "-D {name}={value} cannot be used: a size or variable takes a whole number, and a size one above 0"
                );
                return Err(UsageError(problem).into());
            }
        }
        Ok(())
    }

    /// How many loops can be modelled, or lack only some size.
    fn usable_nests(&self) -> usize {
        let all = self.source.functions().flat_map(|it| self.source.nests(it, &self.source.given));
        all.filter(|it| {
            !it.nest.as_ref().is_err_and(|it| !matches!(it.obstacle, Obstacle::MissingSize(_)))
        })
        .count()
    }

    fn unused(&self, name: &str) -> Option<String> {
        let spelt = self.source.language.spelling(name);
        let stem = spelt.rsplit('.').next().and_then(|last| last.split(['[', '(']).next());
        let is_used = self.source.names().any(|known| Some(known) == stem);
        (!is_used).then(|| {
            format!(
                "the file does not use {name}{}",
                eaves_text::nearest(name, self.source.names())
            )
        })
    }

    pub fn warnings(&self) -> Vec<String> {
        let unused = self.setting.args.defines.iter().filter_map(|(name, _)| self.unused(name));
        let all: IndexSet<String> = self.source.warnings().iter().cloned().chain(unused).collect();
        all.into_iter().collect()
    }

    /// The loop that the user's build has for a nest, or why it is not known.
    pub fn compiled_loop(&self, chosen: &Chosen, work: &Work) -> Result<(Code, Loop), String> {
        let file = Path::new(chosen.function.file);
        let code = Code::in_file(self.listing()?, file, &chosen.nest, &self.setting.toolchain);
        let found = code.main_loop(&chosen.nest, work)?;
        if let Some(name) = versions::choosing_size(self, chosen, &found) {
            return Err(format!(
                "the value of {name} may choose among versions of the loop at run time"
            ));
        }
        // A loop that was fully unrolled has the trips of the file's own constants.
        let is_imposed =
            |name: &str| self.source.given.contains_key(name) && self.source.declares(name);
        match chosen.nest.sizes.iter().find(|(name, _)| is_imposed(name)) {
            Some((name, _)) if found.depth + 1 < chosen.nest.loops.len() => {
                Err(format!("{name} has a value of its own"))
            }
            _ => Ok((code, found)),
        }
    }

    /// Whether the compiler gets the value of a size by `-D` or `#define`.
    pub fn is_macro(&self, name: &str) -> bool {
        !self.source.declares(name) && !name.contains(['.', '['])
    }

    /// The file's assembly, or why there is none.
    fn listing(&self) -> Result<&str, String> {
        let args = self.setting.args;
        let compile = || {
            let text = self.source.obeying_defines(self.text);
            let text = text.map_err(|name| format!("{name} has a value of its own"))?;
            let macros = self
                .defines
                .iter()
                .filter(|(name, _)| self.is_macro(name))
                .map(|(name, value)| format!("-D{name}={value}"));
            let directories = args
                .include_directories
                .iter()
                .chain(&self.setting.own_headers)
                .map(|directory| format!("-I{}", directory.display()));
            eaves_model::code::listing(
                &self.setting.toolchain,
                &args.file,
                text.as_deref(),
                &macros.chain(directories).collect::<Vec<_>>(),
            )
        };
        self.listing.get_or_init(compile).as_deref().map_err(Clone::clone)
    }

    pub fn nests(&self) -> anyhow::Result<(Vec<Chosen<'_>>, Vec<Skipped>)> {
        let (args, file) = (self.setting.args, self.setting.args.file.to_string_lossy());
        let wanted = args.function.as_ref().map(|name| self.source.language.spelling(name));
        let functions: Vec<Function> = self
            .source
            .functions()
            .filter(|it| wanted.as_ref().is_none_or(|name| it.name == name))
            .collect();
        if let Some(name) = wanted.as_ref().filter(|_| functions.is_empty()) {
            let near = eaves_text::nearest(name, self.source.functions().map(|it| it.name));
            return Err(UsageError(format!("{file} has no function {name}{near}")).into());
        }
        let all: Vec<(Function, Vec<Found>)> = functions
            .into_iter()
            .map(|function| (function, self.source.nests(function, &self.source.given)))
            .collect();
        let all = all.into_iter().flat_map(|(function, found)| {
            found.into_iter().enumerate().map(move |(position, found)| (function, position, found))
        });
        let mut all: Vec<_> = all.collect();
        if let Some(line) = args.line {
            let starts: Vec<String> =
                all.iter().map(|(_, _, found)| found.inner_lines.start().to_string()).collect();
            // The closest loops around the line: an innermost one, or else all that an outer one holds.
            let closeness = |found: &Found| {
                let own = found.nest.as_ref().is_ok_and(|nest| {
                    (nest.loops[0].line..=nest.loops[0].last_line).contains(&line)
                });
                [found.inner_lines.contains(&line), own, found.lines.contains(&line)]
            };
            all.retain(|(function, _, found)| function.file == file && found.lines.contains(&line));
            let closest = all.iter().map(|(_, _, found)| closeness(found)).max();
            all.retain(|(_, _, found)| Some(closeness(found)) == closest);
            if all.is_empty() && !starts.is_empty() {
                return Err(UsageError(format!(
                    "line {line} of {file} is in no loop; innermost loops start at lines {}",
                    starts.join(", ")
                ))
                .into());
            }
        }
        if all.is_empty() {
            let place = wanted.map_or(file.to_string(), |name| format!("{name} in {file}"));
            bail!(
                "found no loop in {place}{}",
                self.source
                    .warnings()
                    .iter()
                    .map(|warning| format!("\n  {warning}"))
                    .collect::<String>()
            );
        }
        let (mut chosen, mut skipped) = (Vec::new(), Vec::new());
        for (function, position, found) in all {
            match found.nest {
                Ok(nest) => match self.false_sharing(function, &nest) {
                    Some(refused) => skipped.push(refused),
                    None => chosen.push(Chosen { function, position, nest }),
                },
                Err(refusal) => skipped.push(self.skipped(
                    function,
                    position,
                    *found.inner_lines.start(),
                    refusal,
                )),
            }
        }
        Ok((chosen, skipped))
    }

    fn false_sharing(&self, function: Function, nest: &Nest) -> Option<Skipped> {
        let division = (self.setting.most_cores > 1).then(|| Division::of(nest))?;
        let least = division.false_sharing(self.setting.processor.line_bytes)?;
        Some(Skipped {
            file: function.file.into(),
            function: function.name.into(),
            loop_line: nest.inner().line,
            line: nest.loops[nest.sharing.depth].line,
            cause: super::words::FALSE_SHARING.into(),
            remedy: format!("make them at least {least} trips long"),
        })
    }

    /// Finds all the sizes that are missing, and what would stand in the way even with them.
    fn skipped(
        &self,
        function: Function,
        position: usize,
        loop_line: u32,
        first: Refusal,
    ) -> Skipped {
        let (mut sizes, mut missing, mut refusal) =
            (self.source.given.clone(), Vec::new(), Some(first.clone()));
        while let Some(Refusal { obstacle: Obstacle::MissingSize(name), .. }) = &refusal
            && missing.len() < 16
            && sizes.insert(name.to_string(), ANY_SIZE).is_none()
        {
            missing.push(name.to_string());
            refusal =
                self.source.nest(function, position, &sizes).and_then(|found| found.nest.err());
        }
        let is_about_sizes = |it: &Refusal| {
            matches!(it.obstacle, Obstacle::MissingSize(_) | Obstacle::Empty | Obstacle::TooLarge)
        };
        let refusal = refusal.filter(|it| !is_about_sizes(it)).unwrap_or(first);
        let (cause, remedy) = match &refusal.obstacle {
            Obstacle::MissingSize(_) if !missing.is_empty() => {
                let options: Vec<String> =
                    missing.iter().map(|name| format!("-D {name}=…")).collect();
                (
                    format!("no value is known for {}", missing.join(", ")),
                    format!("give {}", options.join(" ")),
                )
            }
            obstacle if is_about_sizes(&refusal) => {
                (obstacle.to_string(), "give other sizes with -D".into())
            }
            obstacle => {
                (obstacle.to_string(), "`eaves report -- PROGRAM` measures it in a run".into())
            }
        };
        Skipped {
            file: function.file.into(),
            function: function.name.into(),
            loop_line,
            line: refusal.line,
            cause,
            remedy,
        }
    }
}
