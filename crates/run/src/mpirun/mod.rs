//! `eaves mpirun` as functions: places and counts every rank of a job that the user's launcher starts.
//!
//! [`plan`] turns a [`Request`] into a layout and the launcher's command. [`Plan::run`] starts the
//! job and merges the ranks' results, and [`Teardown::finish`] lets the launcher end. The launcher
//! starts `eaves mpirun-rank` for each rank, which calls [`agent::run`].

pub mod agent;
mod collect;
mod dry_run;
mod environment;
mod partial;
mod plan;
mod request;
mod run;

pub use collect::RankError;
pub use dry_run::{DryRun, PlannedRank, dry_run, shell_line};
pub use eaves_job::Job;
pub use eaves_mpi::layout::{Domain, PerDomain, RankPlacement};
pub use plan::{Plan, plan};
pub use request::{Hosts, Launching, Layout, MAX_THREADS, ReportTask, Request, Task, split_words};
pub use run::{Collection, Outcome, Teardown};
