//! One caller's requests, and the rules that keep callers' changes apart.

use std::collections::BTreeMap;

use crate::journal::{Hold, Layer, Store};
use crate::kernel::read_gauge;
use crate::knob::Knob;
use crate::put::{Miss, put};
use crate::record::record;
use crate::{Answer, Caller, Kernel, Refusal, Request, Setting, plan::plan};

const MAX_LAYERS: usize = 64;

/// Dropping it leaves its changes for `Request::Recover`, as a kill would. `Request::Undo` ends it well.
pub struct Session<'a> {
    kernel: &'a dyn Kernel,
    store: &'a Store,
    caller: Caller,
    hold: Option<Hold>,
}

/// The journal, while it is this session's turn.
struct Turn {
    layers: Vec<Layer>,
    warnings: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(kernel: &'a dyn Kernel, store: &'a Store, caller: Caller) -> Self {
        Self { kernel, store, caller, hold: None }
    }

    pub fn answer(&mut self, request: &Request) -> Result<Answer, Refusal> {
        match request {
            Request::Read(gauges) => Ok(Answer::Values(
                gauges.iter().map(|&gauge| read_gauge(self.kernel, gauge)).collect(),
            )),
            Request::Keep | Request::Undo if self.hold.is_none() => {
                Ok(Answer::Done { warnings: Vec::new() })
            }
            Request::Set(settings) => self.in_turn(|session, turn| session.set(turn, settings)),
            Request::Keep => self.in_turn(Self::keep),
            Request::Undo => self.in_turn(Self::undo),
            Request::Recover => self.in_turn(|session, turn| session.recover(turn)),
            Request::Restore => self.in_turn(|session, turn| {
                // If this fails, so does the whole below, and says why.
                let _ = session.recover(turn);
                session.check_ownership(turn)?;
                session.take_back(turn, 0)
            }),
            Request::Forget => self.in_turn(|session, turn| {
                session.check_ownership(turn)?;
                session.store.save(&[])
            }),
        }
    }

    fn in_turn(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Turn) -> Result<(), Refusal>,
    ) -> Result<Answer, Refusal> {
        let _lock = self.store.take_turn()?;
        let mut turn = Turn { layers: self.store.layers()?, warnings: Vec::new() };
        work(self, &mut turn).map(|()| Answer::Done { warnings: turn.warnings })
    }

    fn own_layer(&self, turn: &Turn) -> Result<usize, Refusal> {
        let place = turn
            .layers
            .iter()
            .position(|layer| self.hold.as_ref().is_some_and(|hold| hold.id == layer.id));
        place.ok_or(Refusal::new(
            "the change ended early, by `eaves restore` or with the command around it",
            "measure again",
        ))
    }

    fn set(&mut self, turn: &mut Turn, settings: &[Setting]) -> Result<(), Refusal> {
        if self.hold.is_none() {
            self.recover(turn)?;
            self.check_way_is_clear(turn)?;
        }
        let values = plan(self.kernel, settings)?;
        if self.hold.is_none() {
            let mut free = (0..).filter(|&id| turn.layers.iter().all(|layer| layer.id != id));
            let hold =
                free.find_map(|id| self.store.hold(id).transpose()).expect("ids do not run out")?;
            turn.layers.push(Layer {
                id: hold.id,
                owner: self.caller,
                is_kept: false,
                old: Vec::new(),
            });
            self.hold = Some(hold);
        }
        let own = self.own_layer(turn)?;
        self.take_back(turn, own + 1)?;

        let mut old: BTreeMap<_, _> = turn.layers[own].old.iter().cloned().collect();
        let recorded = record(self.kernel, values.keys().copied(), &mut old, |old| {
            turn.layers[own].old = old.clone().into_iter().collect();
            self.store.save(&turn.layers)
        });
        let first_miss = recorded.err().or_else(|| {
            put(self.kernel, &values)
                .into_values()
                .map(|(Miss::Failed(why) | Miss::Differs(why))| why)
                .next()
        });
        let Some(mut refusal) = first_miss else { return Ok(()) };
        match self.undo(turn) {
            Ok(()) => refusal.cause += "; all is back as it was",
            Err(stuck) => {
                refusal =
                    Refusal::new(format!("{}; then {}", refusal.cause, stuck.cause), stuck.remedy)
            }
        }
        Err(refusal)
    }

    fn keep(&mut self, turn: &mut Turn) -> Result<(), Refusal> {
        let own = self.own_layer(turn)?;
        turn.layers[own].is_kept = true;
        // Setting things again and again, or CPU by CPU, must not fill the journal. But what was
        // set on either side of a switch of SMT has to be undone on that side.
        let switches_smt = |layer: &Layer| layer.old.iter().any(|(knob, _)| *knob == Knob::Smt);
        if let [.., below, layer] = &turn.layers[..=own]
            && below.is_kept
            && switches_smt(below) == switches_smt(layer)
        {
            let oldest: BTreeMap<_, _> = layer.old.iter().chain(&below.old).cloned().collect();
            if !switches_smt(layer) || [&below.old, &layer.old].map(Vec::len) == [oldest.len(); 2] {
                turn.layers[own - 1].old = oldest.into_iter().collect();
                turn.layers.remove(own);
            }
        }
        self.store.save(&turn.layers)?;
        self.hold = None;
        Ok(())
    }

    fn undo(&mut self, turn: &mut Turn) -> Result<(), Refusal> {
        let own = self.own_layer(turn);
        self.hold = None;
        self.take_back(turn, own?)
    }

    fn recover(&self, turn: &mut Turn) -> Result<(), Refusal> {
        for (place, layer) in turn.layers.iter().enumerate() {
            if !layer.is_kept && self.store.hold(layer.id)?.is_some() {
                turn.warnings.push(format!(
                    "{} died before it put its changes back, so that was done now",
                    layer.owner
                ));
                return self.take_back(turn, place);
            }
        }
        Ok(())
    }

    /// Undoes the layers from this place up, the newest first. What cannot be undone stays recorded.
    fn take_back(&self, turn: &mut Turn, place: usize) -> Result<(), Refusal> {
        let mut first_failure = None;
        for place in (place..turn.layers.len()).rev() {
            for (knob, miss) in put(self.kernel, &turn.layers[place].old.iter().cloned().collect())
            {
                match miss {
                    // The old request is in again. What else limits the clock is not ours to undo.
                    Miss::Differs(why) if knob.is_request() => turn.warnings.push(why.cause),
                    Miss::Differs(why) | Miss::Failed(why) => {
                        first_failure = first_failure.or(Some(why))
                    }
                }
            }
            // After a failure the older layers stay too, as a later try must end with their values.
            if first_failure.is_none() {
                turn.layers.remove(place);
            }
            self.store.save(&turn.layers)?;
        }
        first_failure.map_or(Ok(()), |why| {
            Err(Refusal::new(
                format!("the machine is not all back as it was: {}", why.cause),
                format!(
                    "{}; then run `eaves restore`, or accept it with `eaves restore --forget`",
                    why.remedy
                ),
            ))
        })
    }

    /// A change may go on top of the caller's own kept ones, and inside the command of a living one.
    fn check_way_is_clear(&self, turn: &Turn) -> Result<(), Refusal> {
        if turn.layers.len() >= MAX_LAYERS {
            return Err(Refusal::new(
                format!("{MAX_LAYERS} changes are recorded, which is the limit"),
                "eaves restore",
            ));
        }
        for layer in turn.layers.iter().rev() {
            match layer.is_kept {
                true if layer.owner.uid == self.caller.uid => {}
                false if self.caller.descends_from(self.kernel, layer.owner.pid) => return Ok(()),
                _ => return Err(taken(layer)),
            }
        }
        Ok(())
    }

    fn check_ownership(&self, turn: &Turn) -> Result<(), Refusal> {
        let is_foreign =
            |layer: &&Layer| self.caller.uid != 0 && layer.owner.uid != self.caller.uid;
        turn.layers.iter().find(is_foreign).map_or(Ok(()), |layer| Err(taken(layer)))
    }
}

fn taken(layer: &Layer) -> Refusal {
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
