//! Async calls, through generated bindings.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use breakeven::{Engine, Store};
use breakeven_component::{Component, HasSelf, Linker, bindgen};

bindgen!({
    inline: "package test:counter; world counter { import next: func() -> u32; export sum: func() -> u32; }",
    imports: { default: async },
    exports: { default: async },
});

const COUNTER: &str = r#"(component
    (import "next" (func $next (result u32)))
    (core func $next (canon lower (func $next)))
    (core module $code
        (import "" "next" (func $next (result i32)))
        (func (export "sum") (result i32) (i32.add (call $next) (call $next))))
    (core instance $code (instantiate $code (with "" (instance (export "next" (func $next))))))
    (func (export "sum") (result u32) (canon lift (core func $code "sum"))))"#;

struct Count(u32);

impl CounterImports for Count {
    async fn next(&mut self) -> u32 {
        let mut has_waited = false;
        poll_fn(|_| {
            if std::mem::replace(&mut has_waited, true) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
        self.0 += 10;
        self.0
    }
}

/// A future's output, and how often it was pending. Each poll is made by a new thread.
fn finish<F: Future<Output: Send> + Send>(future: F) -> (F::Output, u32) {
    let mut future = pin!(future);
    for waits in 0.. {
        let poll = || {
            future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
        };
        if let Poll::Ready(output) = std::thread::scope(|scope| scope.spawn(poll).join().unwrap()) {
            return (output, waits);
        }
    }
    unreachable!()
}

#[test]
fn a_guest_waits_for_the_host_and_resumes_on_another_thread() {
    let engine = Engine::default();
    let (component, mut linker) = (
        Component::new(&engine, COUNTER).unwrap(),
        Linker::new(&engine),
    );
    Counter::add_to_linker::<_, HasSelf<_>>(&mut linker, |count| count).unwrap();
    let mut store = Store::new(&engine, Count(0));
    let counter = finish(Counter::instantiate_async(&mut store, &component, &linker))
        .0
        .unwrap();
    let (sum, waits) = finish(counter.call_sum(&mut store));
    assert_eq!((sum.unwrap(), waits), (30, 2));
}
