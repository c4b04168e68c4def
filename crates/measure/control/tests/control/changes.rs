//! Tests changes that fail half-way, helpers that are killed, and callers that conflict.

use std::os::unix::fs::PermissionsExt;

use eaves_control::freq::ClockChange;
use eaves_control::{Governor, Helper, Request, Setting};
use eaves_helper::{CPU, Caller, Kernel, Session, Store};
use eaves_result::Problem;

use crate::clocks::{at, range};
use crate::fake_kernel::FakeKernel;
use crate::machines::{INTEL, machine};

/// A machine with turbo off, so that recording the old state has to write too.
fn prepared() -> FakeKernel {
    let machine = machine(INTEL);
    machine.write(&format!("{CPU}/intel_pstate/no_turbo"), "1").unwrap();
    machine.writes.set(0);
    machine
}

fn change_everything(machine: &FakeKernel) -> Result<Vec<String>, Problem> {
    let change = ClockChange {
        governor: Some(Governor::Performance),
        core: range([at(1500); 2]),
        uncore: range([at(1000); 2]),
        ..ClockChange::default()
    };
    change.apply(&machine.root(), &mut machine.session(1, 1))
}

fn writes_of_a_change() -> usize {
    let machine = prepared();
    change_everything(&machine).unwrap();
    assert!(machine.writes.get() >= 4 * 3 + 2);
    machine.writes.get()
}

#[test]
fn whichever_write_fails_all_is_rolled_back() {
    // The first write only reveals the hidden limits, and the change continues if it fails.
    for failing in 1..writes_of_a_change() {
        let machine = prepared();
        let before = machine.state();
        machine.failing.set(Some(failing));
        let cause = change_everything(&machine).unwrap_err().cause;
        assert!(cause.ends_with("refused; all is back as it was"), "write {failing}: {cause}");
        machine.apply_requests();
        assert_eq!(
            (machine.state(), machine.store.layers()),
            (before, Ok(Vec::new())),
            "write {failing}"
        );
    }
}

#[test]
fn after_a_kill_at_any_write_restore_finds_the_old_state() {
    for last in 0..=writes_of_a_change() {
        let machine = prepared();
        let before = machine.state();
        machine.failing.set(Some(last));
        machine.dies.set(true);
        let _ = change_everything(&machine);
        machine.dies.set(false);
        machine.failing.set(Some(0));
        // Any user may undo the changes of a process that has died.
        machine.session(2, 2).execute(&Request::Restore).unwrap();
        machine.apply_requests();
        assert_eq!(machine.state(), before, "write {last}");
    }
}

fn turbo(session: &mut Session<'_>, on: bool) -> Result<Vec<String>, Problem> {
    session.execute(&Request::Set(vec![Setting::Turbo { on }]))
}

fn is_turbo_on(machine: &FakeKernel) -> bool {
    machine.get(&format!("{CPU}/intel_pstate/no_turbo")) == "0"
}

#[test]
fn only_the_command_inside_a_change_may_make_another() {
    let machine = machine(INTEL);
    machine.put("proc/30/stat", "30 (a) S 1 (b) S 20 30");
    machine.put("proc/20/stat", "20 (sh) S 10 20");
    machine.put("proc/40/stat", "40 (x) S 10 ) S 1 40");
    let (mut outer, mut inner) = (machine.session(1, 10), machine.session(1, 30));
    turbo(&mut outer, false).unwrap();
    for (uid, pid) in [(1, 40), (2, 50), (0, 50)] {
        assert!(
            turbo(&mut machine.session(uid, pid), true)
                .unwrap_err()
                .cause
                .starts_with("process 10 of user 1 has changed")
        );
    }
    turbo(&mut inner, true).unwrap();
    // The outer change ends first, which undoes the inner one too.
    outer.execute(&Request::Undo).unwrap();
    assert!(inner.execute(&Request::Undo).unwrap_err().cause.contains("ended early"));
    assert!(is_turbo_on(&machine));
}

#[test]
fn only_its_user_and_root_may_restore_a_kept_change() {
    let machine = machine(INTEL);
    for round in 0..100 {
        let mut session = machine.session(1, round);
        turbo(&mut session, round % 2 == 0).unwrap();
        session.execute(&Request::Keep).unwrap();
    }
    assert!(machine.store.layers().unwrap().len() <= 2 && !is_turbo_on(&machine));
    for request in
        [Request::Set(vec![Setting::Turbo { on: true }]), Request::Restore, Request::Forget]
    {
        assert!(
            machine
                .session(2, 200)
                .execute(&request)
                .unwrap_err()
                .cause
                .starts_with("user 1 has changed")
        );
    }
    machine.session(0, 200).execute(&Request::Restore).unwrap();
    assert!(is_turbo_on(&machine));
}

#[test]
fn what_cannot_be_undone_stays_recorded_until_it_is_forgotten() {
    let machine = machine(INTEL);
    let mut session = machine.session(1, 1);
    turbo(&mut session, false).unwrap();
    machine.failing.set(Some(0));
    machine.dies.set(true);
    assert!(session.execute(&Request::Undo).unwrap_err().remedy.contains("--forget"));
    assert_eq!(machine.store.layers().unwrap().len(), 1);
    session.execute(&Request::Forget).unwrap();
    assert_eq!((machine.store.layers(), is_turbo_on(&machine)), (Ok(Vec::new()), false));
}

#[test]
fn nothing_changes_without_a_record_that_can_be_trusted() {
    let (machine, elsewhere) = (machine(INTEL), tempfile::tempdir().unwrap());
    let store = Store::new(elsewhere.path());
    let attempt = || {
        turbo(&mut Session::new(&machine, &store, Caller { uid: 1, pid: 1 }), false)
            .unwrap_err()
            .cause
    };
    for (journal, words) in [("{", "EOF"), (r#"{"version":2,"layers":[]}"#, "version 2")] {
        std::fs::write(elsewhere.path().join("changes.json"), journal).unwrap();
        assert!(attempt().contains(words));
    }
    std::fs::set_permissions(elsewhere.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
    assert!(attempt().contains("another user can write there"));
    assert_eq!(machine.writes.get(), 0);
}

#[test]
fn changes_kept_cpu_by_cpu_do_not_fill_the_journal_and_are_all_restored() {
    for (is_turbo_off, rounds) in [(false, 70), (true, 7)] {
        let machine = if is_turbo_off { prepared() } else { machine(INTEL) };
        let before = machine.state();
        for round in 0..rounds {
            let (mut session, policy) = (machine.session(1, 1), round % 4);
            let setting = match round % 3 {
                0 => Setting::Governor { policy, governor: Governor::Performance },
                _ => {
                    Setting::Limits { policy, min_khz: 900_000, max_khz: 1_000_000 + 1000 * round }
                }
            };
            session.execute(&Request::Set(vec![setting])).unwrap();
            session.execute(&Request::Keep).unwrap();
        }
        assert_ne!(machine.state(), before);
        machine.session(1, 2).execute(&Request::Restore).unwrap();
        assert_eq!(machine.state(), before);
    }
}
