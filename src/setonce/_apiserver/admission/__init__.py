"""Model ValidatingAdmissionPolicies, MutatingAdmissionPolicies and their bindings."""
