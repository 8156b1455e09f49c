from support.ir import check

from shadir.passes import PASSES


def promote(text):
    check(PASSES["lower-vars-to-ssa"], text)


def test_a_variable_that_is_lent_volatile_or_indexed_dynamically_stays():
    promote("""
        func @g(%p: ptr<Function, f32>) { store %p, 1.0 }
        func @f(%i: i32) -> f32 {
          %lent = var f32
          %polled = var f32 [Volatile]
          %table = var array<f32, 2>
          call @g(%lent)
          %a = load %lent
          store %polled, %a
          %b = load %polled
          %first = element %table, 0
          store %first, %b
          %any = element %table, %i
          %c = load %any
          return %c
        }""")


def test_arms_meet_in_a_result():
    promote("""
        func @f(%c: bool) -> f32 {
      -   %v = var f32 = 1.0
      -   if %c { store %v, 2.0 }
      -   %x = load %v
      +   %x: f32 = if %c { yield 2.0 } else { yield 1.0 }
          return %x
        }""")


def test_a_loop_carries_what_it_changes_but_not_its_temporaries():
    promote("""
        func @f(%n: i32) -> i32 {
      -   %i = var i32 = 0
      -   %scratch = var i32
      -   loop {
      -     %old = load %i
      +   loop (%old: i32 = 0) {
            %more = slt %old, %n
            break unless %more
      -     store %scratch, %old
      -     %copy = load %scratch
      -     %new = iadd %copy, 1
      -     store %i, %new
      -   }
      -   %last = load %i
      -   return %last
      +     %new = iadd %old, 1
      +   } continuing { repeat %new }
      +   return %old
        }""")


def test_a_value_stored_late_in_one_iteration_reaches_the_next():
    promote("""
        %out = var Output i32
        func @f(%c: bool, %d: bool) {
      -   %v = var i32
      -   loop {
      -     if %c { store %v, 1 }
      -     %x = load %v
      +   loop (%before: i32 = undef) {
      +     %x: i32 = if %c { yield 1 } else { yield %before }
            store %out, %x
            break if %d
      -   }
      +   } continuing { repeat %x }
        }""")


def test_a_case_takes_the_value_that_falls_into_it():
    promote("""
        func @f(%s: i32) -> i32 {
      -   %v = var i32 = 1
      -   switch %s {
      -     case 0 { store %v, 2
      -              fallthrough }
      -     default { }
      -   }
      -   %x = load %v
      -   return %x
      +   switch %s {
      +     case 0 { fallthrough 2 }
      +     default (%x: i32 = 1) { }
      +   }
      +   return %x
        }""")


def test_the_member_that_a_dynamic_index_cannot_touch_is_promoted():
    check(
        [PASSES["lower-vars-to-ssa"], PASSES["dce"]],
        """
        struct $Pair { x: f32, y: f32 }
        func @f(%i: i32, %v: f32) -> f32 {
          %pairs = var array<$Pair, 4>
      -   %two = element %pairs, 2
      -   %y = member %two, y
      -   store %y, %v
          %any = element %pairs, %i
          %x = member %any, x
          store %x, 0.0
      -   %read = load %y
          %other = load %x
      -   %sum = fadd %read, %other
      +   %sum = fadd %v, %other
          return %sum
        }""",
    )


def test_a_whole_load_of_a_partly_promoted_variable_gets_the_promoted_parts():
    promote("""
        struct $S { list: array<f32, 2>, y: f32 }
        func @f(%i: i32, %v: f32) -> $S {
          %s = var $S
          %list = member %s, list
          %any = element %list, %i
          store %any, 0.0
      -   %y = member %s, y
      -   store %y, %v
          %whole = load %s
      -   return %whole
      +   %mended = insert %v, %whole, 1
      +   return %mended
        }""")


def test_a_vector_is_promoted_however_it_is_indexed():
    promote("""
        func @f(%start: f32x4, %i: i32) -> f32 {
      -   %v = var f32x4
      -   store %v, %start
      -   %any = element %v, %i
      -   store %any, 1.0
      -   %z = element %v, 2
      -   %x = load %z
      +   %changed = insert_dynamic %start, 1.0, %i
      +   %x = extract %changed, 2
          return %x
        }""")


def test_an_index_out_of_range_stores_nothing_and_reads_undefined():
    promote("""
        func @f() -> f32 {
      -   %a = var array<f32, 2> = (1.0, 2.0)
      -   %beyond = element %a, 2
      -   store %beyond, 3.0
      -   %x = load %beyond
      -   return %x
      +   return undef
        }""")


def test_a_copy_with_wildcards_is_seen_through():
    check(
        [PASSES["lower-vars-to-ssa"], PASSES["dce"]],
        """
        func @f() -> f32 {
      -   %a = var array<f32, 2> = (1.0, 2.0)
      -   %b = var array<f32, 2>
      -   %from = wildcard %a
      -   %to = wildcard %b
      -   copy %to, %from
      -   %second = element %b, 1
      -   %x = load %second
      -   return %x
      +   return 2.0
        }""",
    )
