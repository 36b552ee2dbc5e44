"""Checkpoints, architectures and the knockout, and three ways to run them.

A stage opens a `Runner` and gives it a task of the `engine` and inputs. An input is a sequence of
tokens and, perhaps, a `knockout`. `reference` is the slow and obvious way to the same values, and
`plain` is unmodified transformers.

`checkpoint` knows a model's `files`, its `adapter` and its row of `architectures`, which its
`model_type` names. `support` says what is refused. `ouro` has the loop. `precision` makes every
operation float64, so that batching never shows in the stored bytes.
"""
