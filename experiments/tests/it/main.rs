//! The lab's tests. Most run its binary in a small checkout, against a mock engine whose timings
//! follow from its gates.

mod bench;
mod caches;
mod compare;
mod decide;
mod faults;
mod forgery;
mod fuzz;
mod kit;
mod lab;
mod peers;
mod plans;
mod programs;
mod project;
mod regressions;
mod review;
mod rule;
mod search;
mod simulation;
mod tries;
mod verify;
mod workloads;
