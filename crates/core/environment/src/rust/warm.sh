#!/bin/sh
# OPTIONS...: compiles the tests with the first of these sets of options that works.
for options; do
  # shellcheck disable=SC2086 # They are plain words.
  if cargo test --quiet --no-run $options; then exit; fi
done
exit 1
