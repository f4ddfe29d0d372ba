//! `bindgen!`, where functions take the store. The example `concurrent` has the plainer cases.

use breakeven::{Engine, Result, Store};
use breakeven_component::{
    Access, Accessor, Component, ConcurrentStore, FutureReader, HasSelf, Linker, Resource, bindgen,
};

use super::assert_says;

bindgen!({
    inline: "
        package test:post;
        interface boxes {
            resource mailbox {
                open: static func() -> mailbox;
                letter: func() -> future<u32>;
                count: async func() -> u32;
            }
        }
        world post { import boxes; export check: async func() -> u32; }",
    imports: {
        "test:post/boxes.[method]mailbox.letter": store | trappable,
        "test:post/boxes.[drop]mailbox": async | store,
    },
});

use test::post::boxes::{self, Mailbox};

const POST: &str = r#"(component
    (import "test:post/boxes" (instance $boxes
        (export "mailbox" (type $mailbox (sub resource)))
        (export "[static]mailbox.open" (func (result (own $mailbox))))
        (export "[method]mailbox.letter" (func (param "self" (borrow $mailbox)) (result (future u32))))
        (export "[method]mailbox.count" (func async (param "self" (borrow $mailbox)) (result u32)))))
    (alias export $boxes "mailbox" (type $mailbox))
    (type $letter (future u32))
    (core module $heap (memory (export "memory") 1))
    (core instance $heap (instantiate $heap))
    (core func $open (canon lower (func $boxes "[static]mailbox.open")))
    (core func $letter (canon lower (func $boxes "[method]mailbox.letter")))
    (core func $count (canon lower (func $boxes "[method]mailbox.count")))
    (core func $read (canon future.read $letter async (memory (core memory $heap "memory"))))
    (core func $drop (canon resource.drop $mailbox))
    (core module $code
        (import "heap" "memory" (memory 1))
        (import "" "open" (func $open (result i32)))
        (import "" "letter" (func $letter (param i32) (result i32)))
        (import "" "count" (func $count (param i32) (result i32)))
        (import "" "read" (func $read (param i32 i32) (result i32)))
        (import "" "drop" (func $drop (param i32)))
        (func (export "check") (result i32) (local $box i32)
            (drop (call $read (call $letter (local.tee $box (call $open))) (i32.const 0)))
            (i32.add (i32.load (i32.const 0)) (call $count (local.get $box)))
            (call $drop (local.get $box))))
    (core instance $code (instantiate $code (with "heap" (instance $heap)) (with "" (instance
        (export "open" (func $open)) (export "letter" (func $letter)) (export "count" (func $count))
        (export "read" (func $read)) (export "drop" (func $drop))))))
    (func (export "check") async (result u32) (canon lift (core func $code "check"))))"#;

/// How many mailboxes are open.
struct Office(u32);

impl boxes::Host for Office {}

impl boxes::HostMailbox for Office {
    fn open(&mut self) -> Resource<Mailbox> {
        self.0 += 1;
        Resource::new_own(40)
    }
}

impl<T> boxes::HostMailboxWithStore<T> for HasSelf<Office> {
    fn letter(host: Access<'_, T, Self>, this: Resource<Mailbox>) -> Result<FutureReader<u32>> {
        FutureReader::new(host, async move { Result::<_>::Ok(this.rep()) })
    }

    async fn count(accessor: &Accessor<T, Self>, _: Resource<Mailbox>) -> u32 {
        tokio::task::yield_now().await;
        accessor.with(|mut access| access.get().0)
    }

    async fn drop(accessor: &Accessor<T, Self>, _: Resource<Mailbox>) -> Result<()> {
        accessor.with(|mut access| access.get().0 -= 1);
        Ok(())
    }
}

fn pre(text: &str) -> Result<PostPre<Office>> {
    let mut linker = Linker::new(&Engine::default());
    Post::add_to_linker::<_, HasSelf<_>>(&mut linker, |office| office)?;
    PostPre::new(linker.instantiate_pre(&Component::new(linker.engine(), text)?)?)
}

#[tokio::test]
async fn a_resources_methods_take_the_data_the_store_or_an_accessor() {
    let pre = pre(POST).unwrap();
    let mut store = Store::new(pre.engine(), Office(0));
    let post = pre.instantiate(&mut store).unwrap();
    let run = store.run_concurrent(async |accessor| post.call_check(accessor).await);
    assert_eq!((run.await.unwrap().unwrap(), store.data().0), (41, 0));
}

#[test]
fn a_wrong_import_or_export_is_refused_before_there_is_an_instance() {
    let export = POST.replace("async (result u32) (canon", "async (result s32) (canon");
    assert_says(pre(&export), "the export `check` has another type");
    assert_says(pre("(component)"), "does not export `check`");
    let import = POST.replace("(future u32)", "(future s32)");
    assert_says(pre(&import), "incompatible import type");
}
