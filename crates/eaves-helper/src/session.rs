//! Carries out one caller's requests, under the rules that keep different callers' changes apart.

use std::collections::BTreeMap;

use crate::journal::{Layer, LayerLock, Store};
use crate::kernel::{Kernel, read_gauge};
use crate::knob::Knob;
use crate::peer::Caller;
use crate::plan::plan;
use crate::protocol::{Answer, Request, Setting};
use crate::record::record;
use crate::refusal::Refusal;
use crate::write::{WriteError, write_all};

const MAX_LAYERS: usize = 64;

/// The state of one connection. `Request::Undo` ends it cleanly. Dropping it without that leaves
/// its changes for `Request::Recover`, as a kill would.
pub struct Session<'a> {
    kernel: &'a dyn Kernel,
    store: &'a Store,
    caller: Caller,
    lock: Option<LayerLock>,
}

/// The journal's contents while this session holds its lock.
struct Transaction {
    layers: Vec<Layer>,
    warnings: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(kernel: &'a dyn Kernel, store: &'a Store, caller: Caller) -> Self {
        Self { kernel, store, caller, lock: None }
    }

    pub fn answer(&mut self, request: &Request) -> Result<Answer, Refusal> {
        match request {
            Request::Read(gauges) => Ok(Answer::Values(
                gauges.iter().map(|&gauge| read_gauge(self.kernel, gauge)).collect(),
            )),
            Request::Keep | Request::Undo if self.lock.is_none() => {
                Ok(Answer::Done { warnings: Vec::new() })
            }
            Request::Set(settings) => {
                self.transact(|session, transaction| session.set(transaction, settings))
            }
            Request::Keep => self.transact(Self::keep),
            Request::Undo => self.transact(Self::undo),
            Request::Recover => self.transact(|session, transaction| session.recover(transaction)),
            Request::Restore => self.transact(|session, transaction| {
                // If this fails, undoing everything below fails too, and gives the reason.
                let _ = session.recover(transaction);
                session.check_ownership(transaction)?;
                session.undo_from(transaction, 0)
            }),
            Request::Forget => self.transact(|session, transaction| {
                session.check_ownership(transaction)?;
                session.store.save(&[])
            }),
        }
    }

    fn transact(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Transaction) -> Result<(), Refusal>,
    ) -> Result<Answer, Refusal> {
        let _lock = self.store.lock_journal()?;
        let mut transaction = Transaction { layers: self.store.layers()?, warnings: Vec::new() };
        work(self, &mut transaction).map(|()| Answer::Done { warnings: transaction.warnings })
    }

    fn own_layer(&self, transaction: &Transaction) -> Result<usize, Refusal> {
        let index = transaction
            .layers
            .iter()
            .position(|layer| self.lock.as_ref().is_some_and(|lock| lock.id == layer.id));
        index.ok_or(Refusal::new(
            "the change ended early, by `eaves restore` or because an enclosing eaves command ended",
            "measure again",
        ))
    }

    fn set(&mut self, transaction: &mut Transaction, settings: &[Setting]) -> Result<(), Refusal> {
        if self.lock.is_none() {
            self.recover(transaction)?;
            self.check_no_conflict(transaction)?;
        }
        let values = plan(self.kernel, settings)?;
        if self.lock.is_none() {
            let mut free =
                (0..).filter(|&id| transaction.layers.iter().all(|layer| layer.id != id));
            let lock = free
                .find_map(|id| self.store.lock_layer(id).transpose())
                .expect("ids do not run out")?;
            transaction.layers.push(Layer {
                id: lock.id,
                owner: self.caller,
                is_kept: false,
                old: Vec::new(),
            });
            self.lock = Some(lock);
        }
        let own = self.own_layer(transaction)?;
        self.undo_from(transaction, own + 1)?;

        let mut old: BTreeMap<_, _> = transaction.layers[own].old.iter().cloned().collect();
        let recorded = record(self.kernel, values.keys().copied(), &mut old, |old| {
            transaction.layers[own].old = old.clone().into_iter().collect();
            self.store.save(&transaction.layers)
        });
        let first_error = recorded.err().or_else(|| {
            write_all(self.kernel, &values)
                .into_values()
                .map(|(WriteError::Failed(why) | WriteError::Differs(why))| why)
                .next()
        });
        let Some(mut refusal) = first_error else { return Ok(()) };
        match self.undo(transaction) {
            Ok(()) => refusal.cause += "; all is back as it was",
            Err(undo_error) => {
                refusal = Refusal::new(
                    format!("{}; then {}", refusal.cause, undo_error.cause),
                    undo_error.remedy,
                )
            }
        }
        Err(refusal)
    }

    fn keep(&mut self, transaction: &mut Transaction) -> Result<(), Refusal> {
        let own = self.own_layer(transaction)?;
        transaction.layers[own].is_kept = true;
        // Kept layers are merged, so that repeated changes, or changes CPU by CPU, do not fill the
        // journal. Changes on different sides of an SMT switch stay apart, because each must be
        // undone on its own side.
        let switches_smt = |layer: &Layer| layer.old.iter().any(|(knob, _)| *knob == Knob::Smt);
        if let [.., below, layer] = &transaction.layers[..=own]
            && below.is_kept
            && switches_smt(below) == switches_smt(layer)
        {
            let oldest: BTreeMap<_, _> = layer.old.iter().chain(&below.old).cloned().collect();
            if !switches_smt(layer) || [&below.old, &layer.old].map(Vec::len) == [oldest.len(); 2] {
                transaction.layers[own - 1].old = oldest.into_iter().collect();
                transaction.layers.remove(own);
            }
        }
        self.store.save(&transaction.layers)?;
        self.lock = None;
        Ok(())
    }

    fn undo(&mut self, transaction: &mut Transaction) -> Result<(), Refusal> {
        let own = self.own_layer(transaction);
        self.lock = None;
        self.undo_from(transaction, own?)
    }

    fn recover(&self, transaction: &mut Transaction) -> Result<(), Refusal> {
        for (index, layer) in transaction.layers.iter().enumerate() {
            if !layer.is_kept && self.store.lock_layer(layer.id)?.is_some() {
                transaction.warnings.push(format!(
                    "{} died before it undid its changes, so they were undone now",
                    layer.owner
                ));
                return self.undo_from(transaction, index);
            }
        }
        Ok(())
    }

    /// Undoes the layers from this index up, newest first. What cannot be undone stays recorded.
    fn undo_from(&self, transaction: &mut Transaction, index: usize) -> Result<(), Refusal> {
        let mut first_failure = None;
        for index in (index..transaction.layers.len()).rev() {
            for (knob, error) in
                write_all(self.kernel, &transaction.layers[index].old.iter().cloned().collect())
            {
                match error {
                    // The old request is in place again. Whatever else limits the clock is not the
                    // helper's to undo.
                    WriteError::Differs(why) if knob.is_qos_request() => {
                        transaction.warnings.push(why.cause)
                    }
                    WriteError::Differs(why) | WriteError::Failed(why) => {
                        first_failure = first_failure.or(Some(why))
                    }
                }
            }
            // After a failure the older layers stay too, because a later attempt must end with
            // their values.
            if first_failure.is_none() {
                transaction.layers.remove(index);
            }
            self.store.save(&transaction.layers)?;
        }
        first_failure.map_or(Ok(()), |why| {
            Err(Refusal::new(
                format!("the machine could not be fully restored: {}", why.cause),
                format!(
                    "{}; then run `eaves restore`, or accept it with `eaves restore --forget`",
                    why.remedy
                ),
            ))
        })
    }

    /// A change is allowed on top of the same user's kept changes, or from a descendant of the
    /// process whose change is in force.
    fn check_no_conflict(&self, transaction: &Transaction) -> Result<(), Refusal> {
        if transaction.layers.len() >= MAX_LAYERS {
            return Err(Refusal::new(
                format!("{MAX_LAYERS} changes are recorded, which is the limit"),
                "eaves restore",
            ));
        }
        for layer in transaction.layers.iter().rev() {
            match layer.is_kept {
                true if layer.owner.uid == self.caller.uid => {}
                false if self.caller.descends_from(self.kernel, layer.owner.pid) => return Ok(()),
                _ => return Err(conflict(layer)),
            }
        }
        Ok(())
    }

    fn check_ownership(&self, transaction: &Transaction) -> Result<(), Refusal> {
        let is_foreign =
            |layer: &&Layer| self.caller.uid != 0 && layer.owner.uid != self.caller.uid;
        transaction.layers.iter().find(is_foreign).map_or(Ok(()), |layer| Err(conflict(layer)))
    }
}

fn conflict(layer: &Layer) -> Refusal {
    match layer.is_kept {
        true => Refusal::new(
            format!("user {} has changed this machine, and has not restored it", layer.owner.uid),
            "ask that user or root to run `eaves restore`",
        ),
        false => Refusal::new(
            format!("{} has changed this machine for a command that still runs", layer.owner),
            "wait until it ends",
        ),
    }
}
