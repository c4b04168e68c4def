//! Turns the bursts of a recording into snippets: the instructions in order, with what may stall each one.

mod decode;
mod denormals;
mod predictor;
mod sharing;
mod site;
mod stores;
mod walk;

use eaves_profile::Counts;
use eaves_profile::snippets::Snippets;
use eaves_window::{Burst, Recording};

use self::site::MissCorrection;
use self::walk::Walk;
use crate::blocks::Seen;
use crate::code_map::CodeMap;

/// The windows' own counts include the misses of cold caches, which the estimates leave out.
pub fn miss_correction(seen: &Counts, estimated: &Counts) -> MissCorrection {
    let rate =
        |counts: &Counts, level: usize| counts.caches[level].loaded_lines / counts.instructions;
    std::array::from_fn(|level| {
        Some(rate(estimated, level) / rate(seen, level)).filter(|it| it.is_finite()).unwrap_or(1.0)
    })
}

/// `corrections` has an entry for each code.
pub fn of(
    recording: &Recording,
    seen: &Seen<'_>,
    map: &CodeMap,
    corrections: &[MissCorrection],
) -> Snippets {
    let mut walk = Walk::new(&recording.processes, seen, corrections);
    let mut bursts = Vec::from_iter(&recording.bursts);
    bursts.sort_by(|a, b| a.ticket.partial_cmp(&b.ticket).unwrap_or(std::cmp::Ordering::Equal));
    let mut shared_lines = Vec::new();
    for group in bursts.chunk_by(|a, b| a.ticket == b.ticket) {
        let walked = |burst: &&Burst| walk.burst(burst, group.len() > 1);
        let uses = Vec::from_iter(group.iter().filter_map(walked));
        for (index, own) in uses.iter().enumerate() {
            let others = uses[..index].iter().filter(|it| it.thread != own.thread);
            shared_lines.extend(others.filter_map(|it| it.shared_with(own)));
        }
    }
    for line in &mut shared_lines {
        // The code of a library may access a variable of the program, and the other way round.
        line.variable = line.users.iter().find_map(|user| {
            let (module, bias) = walk.module_of(user.instruction)?;
            let address = (line.address + line.users[0].offset).wrapping_sub(bias);
            map.binaries.files[module].image.elf.variable_at(address)
        });
    }
    Snippets { shared_lines, ..walk.snippets }
}
