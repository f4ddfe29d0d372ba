//! Both sides of a `fork` go on working.
#![allow(unsafe_code)]

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::*;
use crate::process::*;

/// A forked process, which waits to be told to start.
struct Child(libc::pid_t, std::io::PipeWriter);

impl Child {
    fn new(work: impl FnOnce()) -> Self {
        let (mut reader, writer) = std::io::pipe().unwrap();
        // SAFETY: the child never returns from here, and an alarm ends one that is deadlocked.
        unsafe {
            let process = libc::fork();
            if process == 0 {
                libc::alarm(200);
                drop(writer);
                let started = reader.read_exact(&mut [0]).is_ok();
                libc::_exit((!started || catch_unwind(AssertUnwindSafe(work)).is_err()).into());
            }
            Self(process, writer)
        }
    }

    #[track_caller]
    fn run(mut self) {
        self.1.write_all(&[0]).unwrap();
        let mut status = -1;
        // SAFETY: the pointer is to a live integer.
        unsafe { libc::waitpid(self.0, &mut status, 0) };
        assert_eq!(status, 0, "the child failed");
    }
}

fn call(module: &Module, name: &str, argument: i32) -> i32 {
    let guest = &mut Guest::new(module.engine());
    guest.instantiate(module).unwrap().int(name, argument)
}

#[test]
fn each_side_compiles_into_its_own_pages() {
    alone(|| {
        let engine = Engine::new(&config("baseline=hot parallel-compile=off")).unwrap();
        // `both` is compiled before its callees, so each side repoints a call in it.
        let both = r#"(func (export "both") (param i32) (result i32)
            (i32.add (call $f2 (local.get 0)) (call $f3 (local.get 0))) (local.set 0 (i32.const 5000))
            (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))"#;
        let module = Module::new(&engine, spinners(1..4) + both).unwrap();
        assert_eq!(call(&module, "both", 1), 5);
        let shared = module.code_bytes();
        let check = |func: i32| {
            assert_eq!(call(&module, &func.to_string(), 5000), func);
            assert!(module.code_bytes() > shared && shared > 0);
            assert_eq!(call(&module, "both", 1), 5);
        };
        let child = Child::new(|| {
            check(2);
            Child::new(|| check(1)).run();
            check(2);
        });
        check(3);
        child.run();
        check(3);
    });
}

#[test]
fn what_one_side_drops_the_other_keeps() {
    alone(|| {
        let engine = Engine::new(&config("baseline=eager cow-memory=on")).unwrap();
        let load = |byte| {
            // Enough code for its pages to be given back.
            let ballast = "(i32.store (local.get 0) (i32.load (local.get 0)))".repeat(60_000);
            let text = format!("(func (param i32) {ballast}) {}", with_image(byte));
            let module = Module::new(&engine, text).unwrap();
            assert_eq!(call(&module, "get", 70_000), byte.into());
            module
        };
        let mut modules = [Some(load(b'a')), Some(load(b'b'))];
        let mut replace = |dropped: usize, new| {
            modules[dropped] = None;
            let (new_module, kept) = (load(new), modules[1 - dropped].as_ref().unwrap());
            assert_eq!(call(kept, "get", 70_000), i32::from(b'b') - dropped as i32);
            new_module
        };
        let child = Child::new(|| drop(replace(0, b'c')));
        let new = replace(1, b'd');
        child.run();
        assert_eq!(call(&new, "get", 70_000), b'd'.into());
        assert_eq!(
            call(modules[0].as_ref().unwrap(), "get", 70_000),
            b'a'.into()
        );
    });
}

#[test]
fn a_child_starts_its_own_compiling_thread() {
    alone(|| {
        let watched = Watched::new(Config::new());
        watched.check_optimizes();
        Child::new(|| watched.check_optimizes()).run();
        watched.check_optimizes();
    });
}

#[test]
fn a_child_finds_no_lock_held_by_a_busy_thread() {
    alone(|| {
        let (watched, is_done) = (Watched::new(Config::new()), AtomicBool::new(false));
        let engine = &watched.engine;
        let texts = [1, 2, 3].map(|n| {
            let types = each(0..50, |len| {
                format!("(type (struct (field {})))", "i64 ".repeat(len + n))
            });
            wat::parse_str(types + &with_image(b'a') + &spinners(0..4)).unwrap()
        });
        let shared = Module::new(engine, &texts[0]).unwrap();
        let work = |text: &[u8]| {
            for module in [&Module::new(engine, text).unwrap(), &shared] {
                assert_eq!([0, 1].map(|_| call(module, "get", 70_000)), [97; 2]);
                assert_eq!(call(module, "3", 20_000), 3);
            }
        };
        thread::scope(|scope| {
            for text in &texts[1..] {
                scope.spawn(|| {
                    while !is_done.load(Relaxed) {
                        work(text)
                    }
                });
            }
            let forks = catch_unwind(AssertUnwindSafe(|| {
                (0..60).for_each(|_| Child::new(|| work(&texts[0])).run());
                Child::new(|| watched.check_optimizes()).run();
            }));
            is_done.store(true, Relaxed);
            forks.unwrap();
        });
    });
}
