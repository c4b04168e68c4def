//! `likwid-features`: shows and switches the hardware prefetchers.

use anyhow::{Context, bail};
use eaves_control::HelperConnection;
use eaves_control::prefetch::{self, State};
use eaves_topo::{IdSet, Root};

use crate::command::{Command, Renderers};
use crate::control::{self, FEATURES, PREFETCHERS};
use crate::cpus;
use crate::layout::{self, MISSING};
use crate::messages::note;
use crate::options::{Flag, Options};

pub const COMMAND: Command = Command {
    name: "features",
    about: "Show and switch the hardware prefetchers. A change stays until `eaves restore`.",
    flags: &[
        Flag::switch(&["a", "all"], "Name the features"),
        Flag::switch(&["l", "list"], "Show their state on the CPUs of -c"),
        Flag::value(&["c", "cpus"], "<list>", "A CPU expression"),
        Flag::value(&["e", "enable"], "<list>", "Switch these prefetchers on"),
        Flag::value(&["d", "disable"], "<list>", "Switch these prefetchers off"),
    ],
    takes_program: false,
    run,
};

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    if options.is_empty() {
        return layout::print(&COMMAND.help()).map(|()| 0);
    }
    if options.has("a") {
        options.refuse(&["l", "c", "e", "d"], "with -a")?;
        return layout::print(&names()).map(|()| 0);
    }
    let changes = requested_changes(options)?;
    if changes.is_empty() && !options.has("l") {
        bail!("-c needs -l, -e or -d");
    }
    let machine = cpus::machine()?;
    let cpus = cpus::select(&machine, options.value("c").context("name the CPUs with -c")?)?;
    let set: IdSet = cpus.iter().copied().collect();
    if !changes.is_empty() {
        let states: Vec<_> =
            changes.iter().map(|&(feature, on)| (PREFETCHERS[feature], on)).collect();
        control::announce_change(&control::switch_prefetchers(&machine, &set, &states)?);
    }
    let states = prefetch::read(&Root::live(), &machine, &set, &mut HelperConnection::default())?;
    let mut text = String::new();
    for (feature, on) in changes {
        // Only the CPUs that changed are listed, since an efficiency core lacks one prefetcher.
        for cpu in cpus
            .iter()
            .filter(|&&cpu| control::is_on(&states, PREFETCHERS[feature], cpu) == Some(on))
        {
            let verb = if on { "Enabled" } else { "Disabled" };
            text += &format!("{verb} {} for HWThread {cpu}\n", FEATURES[feature]);
        }
    }
    if options.has("l") {
        text += &table(&states, &cpus);
        note("eaves reads only the prefetchers that a CPU has, and shows the other features as -");
    }
    layout::print(&text).map(|()| 0)
}

/// The number of each feature that `-e` or `-d` names, and whether to switch it on.
fn requested_changes(options: &Options) -> anyhow::Result<Vec<(usize, bool)>> {
    let mut changes = Vec::new();
    for (flag, on) in [("e", true), ("d", false)] {
        for name in options.values(flag).into_iter().flat_map(|list| list.split(',')) {
            let feature = FEATURES.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
            let feature = feature
                .with_context(|| format!("-{flag}: there is no feature {name:?}; -a names them"))?;
            control::prefetcher(feature)?;
            if changes.contains(&(feature, !on)) {
                bail!("{} is named by both -e and -d", FEATURES[feature]);
            }
            changes.push((feature, on));
        }
    }
    Ok(changes)
}

fn names() -> String {
    let line = |(feature, name)| {
        format!("\t{name}{}\n", if feature < PREFETCHERS.len() { "*" } else { "" })
    };
    let lines: String = FEATURES.iter().enumerate().map(line).collect();
    format!("Available features:\n{lines}Modifiable features are marked with *\n")
}

fn table(states: &[State], cpus: &[u32]) -> String {
    let line = |label: &str, cell: &dyn Fn(u32) -> String| {
        format!("{label:22}{}\n", cpus.iter().map(|&cpu| cell(cpu) + "\t").collect::<String>())
    };
    let mut text = line("Feature", &|cpu| format!("HWThread {cpu}"));
    for (feature, name) in FEATURES.iter().enumerate() {
        text += &line(name, &|cpu| {
            let state = PREFETCHERS.get(feature).and_then(|&it| control::is_on(states, it, cpu));
            state.map_or(MISSING, |on| if on { "on" } else { "off" }).into()
        });
    }
    text
}

#[cfg(test)]
mod tests {
    use eaves_control::Prefetcher;

    use super::*;

    #[test]
    fn what_was_not_read_is_not_called_off() {
        let [on, off] = [1, 4].map(|cpu| IdSet::from_iter([cpu]));
        let text = table(&[State { name: Prefetcher::L1Stream, meaning: "", on, off }], &[4, 1, 2]);
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines[0], "Feature               HWThread 4\tHWThread 1\tHWThread 2\t");
        assert_eq!(lines[3], "DCU_PREFETCHER        off\ton\t-\t");
        assert_eq!(lines[9], "BRANCH_TRACE_STORAGE  -\t-\t-\t");
    }
}
