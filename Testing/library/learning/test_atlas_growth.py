from dataclasses import replace
from statistics import mean

import numpy as np
import pytest
from scipy import ndimage

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.atlas.averaging import aligned
from AtlasReplayLib.atlas.protocol import Protocol, acquisition
from AtlasReplayLib.learning.cohort.checking import checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.cohort_prototypes import plain_prototype, privacy_figures, private_prototype
from AtlasReplayLib.learning.growth import grown_atlas
from AtlasReplayLib.learning.metrics import dice
from AtlasReplayLib.spec import DEFAULT_SPEC


def without(prototypes, *sites):
    return {name: prototype for name, prototype in prototypes.items() if not name.startswith(sites)}


def test_a_familiar_cohort_refines_its_prototype(a_model):
    known = a_model.prototypes["HK-endorectal"]
    brighter = replace(known, channels=known.channels * np.reshape([1.2, 1, 1], (3, 1, 1, 1)).astype(np.float32))
    atlas, name = grown_atlas(a_model.prototypes, brighter, name=None, public_data=False)
    assert (name, list(atlas)) == (known.name, list(a_model.prototypes))
    assert atlas[name].scan_count == 14
    assert atlas[name].channels[0].mean() / known.channels[0].mean() == pytest.approx(1.1, abs=0.04)


def test_another_hospital_that_looks_alike_does_not_change_a_known_sites_prototype(a_model):
    known = a_model.prototypes["HK-endorectal"]
    elsewhere = replace(known, protocol=Protocol.of([acquisition((0.3, 0.3, 2.2), (120, 120, 80))]))
    atlas, name = grown_atlas(a_model.prototypes, elsewhere, name=None, public_data=False)
    assert name == "local-endorectal"
    assert atlas[known.name] is known


def test_an_unfamiliar_cohort_adds_a_private_prototype_without_another_coils_zones(a_model):
    parent = without(a_model.prototypes, "HK", "BIDMC")
    atlas, name = grown_atlas(parent, a_model.prototypes["BIDMC-endorectal"], name=None, public_data=False)
    assert list(atlas) == [*parent, "local-endorectal"]
    assert not atlas[name].public
    assert not atlas[name].has_zones


def test_endorectal_zone_labels_unlock_zones_for_that_coil(a_model):
    labelled = replace(a_model.prototypes["RUNMC-surface"], coil="endorectal")
    atlas, _ = grown_atlas(a_model.prototypes, labelled, name="zoned", public_data=False)
    assert all(prototype.has_zones for prototype in atlas.values())


def test_a_name_of_the_other_coil_type_is_refused(a_model):
    with pytest.raises(AtlasReplayError, match="another name with name="):
        grown_atlas(a_model.prototypes, a_model.prototypes["HK-endorectal"], name="ucl-surface", public_data=False)


def test_alignment_undoes_a_turn_and_a_shift(a_model):
    target = a_model.prototypes["HK-endorectal"].channels
    member = np.concatenate([target, np.ones_like(target[:1])])
    member = ndimage.shift(ndimage.rotate(member, 6, (2, 3), reshape=False, order=1), (0, 0, 2, -2), order=1)
    before, after = (
        dice(scan[1] > 0.5, target[1] > 0.5) for scan in (member, aligned(member, target, DEFAULT_SPEC.prototype_grid))
    )
    assert before < 0.93 < 0.96 < after


def test_a_plain_average_betrays_its_members_and_a_private_prototype_does_not(a_model, real_data):
    cases = checked(open_cohort(real_data / "cohorts" / "RUNMC"), DEFAULT_SPEC, 1).cases
    members, others = cases[:7], cases[7:17]
    plain = plain_prototype("site", "surface", members, DEFAULT_SPEC.prototype_grid)
    assert privacy_figures(plain, members, others)["fine"] > 0.95
    private = privacy_figures(private_prototype(plain, a_model.prototypes["UCL-surface"]), members, others)
    assert mean(private.values()) <= 0.65
