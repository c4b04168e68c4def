//! A change to the machine, which lasts while a program runs or until `eaves restore`.

use eaves_control::{Helper, HelperConnection, Request};
use eaves_launch::Program;
use eaves_result::Problem;

use crate::Warn;

type Make<State> = Box<dyn FnOnce(&mut dyn Helper) -> anyhow::Result<Made<State>>>;

/// A change that has been prepared and not yet made. `State` is what is read back after it.
pub struct Change<State>(Make<State>);

pub(super) struct Made<State> {
    pub warnings: Vec<String>,
    pub state: State,
}

/// A change that is in force. Dropping it undoes the change.
pub struct ActiveChange<State> {
    /// The state of the machine, read back after the change.
    pub state: State,
    helper: HelperConnection,
}

/// The outcome of a program that ran under a change.
pub struct ProgramOutcome {
    /// The program's exit status, as a shell would give it.
    pub status: u8,
    /// Present if the change ended before the program did, or could not be undone.
    pub undo_failure: Option<Problem>,
}

impl<State> Change<State> {
    pub(super) fn new(
        make: impl FnOnce(&mut dyn Helper) -> anyhow::Result<Made<State>> + 'static,
    ) -> Self {
        Self(Box::new(make))
    }

    /// Makes the change. After any error the connection to the helper closes, which undoes it.
    pub fn apply(self, warn: Warn<'_>) -> anyhow::Result<ActiveChange<State>> {
        let (Self(make), mut helper) = (self, HelperConnection::default());
        let Made { warnings, state } = make(&mut helper)?;
        warnings.iter().for_each(|warning| warn(warning));
        Ok(ActiveChange { state, helper })
    }
}

impl<State> ActiveChange<State> {
    /// Leaves the change in force until `eaves restore` or the next boot.
    pub fn keep(mut self) -> Result<(), Problem> {
        self.helper.execute(&Request::Keep).map(drop)
    }

    /// Runs a program, and then undoes the change.
    pub fn run(self, program: Program, warn: Warn<'_>) -> anyhow::Result<ProgramOutcome> {
        let status = program.hold()?.release()?.wait(|| None)?.reap()?.exit.status();
        Ok(ProgramOutcome { status, undo_failure: undo(self.helper, warn).err() })
    }
}

/// Undoes a connection's changes. It fails if they ended early, or cannot be undone.
pub(super) fn undo(mut helper: HelperConnection, warn: Warn<'_>) -> Result<(), Problem> {
    let undone = helper.execute(&Request::Undo);
    if helper.is_lost() && HelperConnection::default().execute(&Request::Recover).is_ok() {
        let cause = "the helper process was killed, so the change may have ended early; all is back as it was";
        return Err(Problem::new(cause, "measure again"));
    }
    undone.map(|warnings| warnings.iter().for_each(|warning| warn(warning)))
}
