# Will a Chicago taxi passenger tip more than 20%? `make demo` supplies --data and --root.
name: taxi
label: big_tipper
time_budget: 30
columns:
  drop: [tips]  # it gives the label away
evaluator:
  slices: [payment_type]
