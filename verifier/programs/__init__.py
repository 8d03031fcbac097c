"""Bounds on the optimum of any convex program, as it was written. It imports core and the rest of verifier/.

A convex atom g lies above its affine minorants: t·g(u) ≥ sᵀu − (t·g)*(s). Give every atom and constraint a
slope s, and the objective lies above an affine function on the feasible set. Where that function's slope is
exactly 0, its constant is a lower bound. The objective at a point that is exactly feasible is an upper bound.
Neither step needs the problem to be convex, so nothing that cvxpy says about curvature or signs is believed.

In the order of the work: reading (the only file that imports cvxpy) turns a problem into a tree, with atoms/
as its table; flattening multiplies the tree out into a program of exact affine maps; bounds judges points,
slopes, rays and directions; proof collects what they show, and gives the verdict.

For somebody else's answer: violations measures a point, lagrangian reads multipliers, and judging holds both
against the proof. kkt has the residuals. naming, reasons and report put it all in the user's terms.
"""
