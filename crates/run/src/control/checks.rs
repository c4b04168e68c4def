//! The checks of `eaves doctor` for energy, clocks, SMT, prefetchers and privileges. They change
//! nothing.

use std::time::{Duration, Instant};

use eaves_control::freq::Clocks;
use eaves_control::{Helper, HelperConnection, Request, prefetch, recorded, smt};
use eaves_energy::{Domain, Meter, Reading, Source};
use eaves_result::Problem;
use eaves_topo::{Machine, Root};

/// The result of trying one feature on this machine, as this user.
#[derive(Debug, Clone)]
pub struct Check {
    pub name: &'static str,
    /// What was found to work, or why the feature does not.
    pub outcome: Result<String, Problem>,
}

/// Tries energy, clocks, SMT, prefetchers and the permission to change them. It changes nothing.
pub fn checks() -> Vec<Check> {
    let root = Root::live();
    let check = |name, outcome| Check { name, outcome };
    vec![
        check("power", energy(&root)),
        check("freq", clocks(&root)),
        check(
            "smt",
            smt::why_not_switchable(&root).map_or(Ok("the kernel can switch SMT".into()), Err),
        ),
        check("prefetch", prefetchers(&root)),
        check("changes", privileges()),
    ]
}

fn energy(root: &Root) -> Result<String, Problem> {
    let mut meter = Meter::live(root, &Source::ALL);
    if !meter.is_empty() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let energy = meter.lap(Instant::now());
    let named = |reading: &Reading| {
        Some(format!(
            "{} from {}",
            reading.scope.kind.name(),
            reading.joules.and(reading.source)?.name()
        ))
    };
    let mut working: Vec<String> = energy.domains.iter().filter_map(named).collect();
    working.dedup();
    match energy.unavailable.why(Domain::Package.name()).or(energy
        .unavailable
        .iter()
        .last()
        .map(|missing| &missing.problem))
    {
        Some(why) if working.is_empty() => Err(why.clone()),
        _ => Ok(working.join(", ")),
    }
}

fn clocks(root: &Root) -> Result<String, Problem> {
    let clocks = Clocks::read(root);
    clocks.unavailable.why(Clocks::CORE).cloned().map_or(Ok(()), Err)?;
    let parts = [
        Some("the cores' limits"),
        clocks.turbo.map(|_| "turbo"),
        clocks.uncores.first().map(|_| "the uncore's limits"),
    ];
    let driver = clocks.policies.first().map_or("", |policy| &policy.driver);
    Ok(format!("{driver} offers {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", ")))
}

fn prefetchers(root: &Root) -> Result<String, Problem> {
    let machine =
        Machine::read(root).map_err(|error| Problem::new(error.to_string(), "mount /sys"))?;
    let states =
        prefetch::read(root, &machine, &machine.limits.online, &mut HelperConnection::default())?;
    Ok(format!(
        "{} of {} are on everywhere",
        states.iter().filter(|state| state.off.is_empty()).count(),
        states.len()
    ))
}

fn privileges() -> Result<String, Problem> {
    if let Some(change) = recorded()?.last() {
        return Err(Problem::new(
            format!("user {} has changed this machine with eaves", change.uid),
            "`eaves restore --show` lists the change; `eaves restore` undoes it",
        ));
    }
    // An empty request proves that the helper can be reached.
    HelperConnection::default().request(&Request::Read(Vec::new()))?;
    Ok("this user may change clocks, SMT and prefetchers, where the machine has them".into())
}
