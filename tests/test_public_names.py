"""What the manuals of 0.3.0 and 0.4.0 showed, and users' code and config files still name."""

import dataclasses
import inspect
import pkgutil
from annotationlib import Format

import pytest
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from vidoubt.cli.config import config_folder
from vidoubt.keys import flat_items

# An import path under vidoubt, and its documented keywords. An attribute has a leading dot.
NAMES = {
    "boxes.Sort": "min_iou min_hits max_misses .update",
    "boxes.box_iou": "boxes others",
    "boxes.linking.TubeLinker": "frames any_class_iou most class_iou most_per_class link_iou "
    "patience min_score min_frames tube_iou .update .finish",
    "boxes.own.OwnObserver": "",
    "boxes.pooling.FramePooler": "frames score_floor tubelet_iou most box_iou .update .finish",
    "boxes.tubelets.Proposals": "entropy variance",
    "boxes.tubelets.tubelet_iou": "",
    "boxes.tubes.tube_iou": "",
    "camera.budget.Budget": "mbps fps",
    "camera.loop.run_loop": "sensor observer policy predictor budget",
    "camera.policies.Policy": "name classes .worth",
    "camera.quality.WithQuality": "",
    "camera.quality.load_quality": "",
    "camera.regions.RegionPredictor": "",
    "camera.sensor.Sensor": "modalities spatial",
    "data.footage.tracks.read_mot_boxes": "",
    "data.footage.tracks.read_mot_truth": "benchmark",
    "data.records.Prediction": "heatmaps",
    "data.scenes.StreetScene": "seed size .labels .instances",
    "errors.InputError": "",
    "meta.fitted.FittedModel": ".predict .save .load",
    "meta.fitted.FittedModel.fit": "model train validation features seed about",
    "meta.model.MetaModel.fit": "task train validation seed",
    "models.action_detector.ActionDetector": ".load",
    "models.action_observer.ActionObserver": "dropout .restart",
    "models.detector.Detector": ".load",
    "models.forecaster.Forecaster": ".load",
    "models.forecaster.Forecaster.for_inference": "accelerator precision",
    "models.forecaster.Forecaster.forecast": "horizon",
    "models.observer.Observer": "trials accelerator precision",
    "monitor.Monitor": ".reset",
    "monitor.Monitor.update": "probs heatmaps seen",
    "monitor.Verdict": ".segments .track_ids .p_false_positive .predicted_iou .iou_low .iou_high",
    "monitor.Verdict.overlay": "picture",
    "scores.tracking.tracking_scores": "",
    "scores.tubes.video_bootstrap": "",
    "scores.tubes.video_map": "rule min_ious",
    "scores.tubes.video_map_estimates": "rule units",
    "segments.Hindsight": "horizon .update .reset",
    "segments.SegmentTracker": "c_near c_over c_dist c_lin lr track_all .update .reset",
    "segments.Segments": "ids columns .select",
    "segments.measure": "probs heatmaps target extended",
    "segments.names.base_columns": "classes",
    "segments.names.heatmap_columns": "name",
    "segments.pool": "columns groups",
    # What these return.
    "boxes.detections.Detections": ".boxes .labels .scores .entropy .information .variance",
    "boxes.tubelets.ActionObservation": ".sampled .window",
    "camera.loop.Step": ".capture .sight .kept",
    "camera.sensor.Capture": ".picture .bits",
    "meta.fitted.Quality": ".p_false_positive .predicted_iou .iou_low .iou_high",
    "scores.resampling.Estimate": ".value .minus .interval",
}

_EVERY_STUDY = """seed cache_dir workers checkpoint compare_frames then dropout trials logger.mode
    limit.{videos,frames,values} model.{train_dropout,dropout_rate,learning_rate}
    trainer.{epochs,steps_per_epoch,batch_size,crop,accelerator,precision,devices,loaders}"""
_BOTH_LOOPS = """uncertainty noise suppression.{score_floor,nms_iou,most} film.{videos,frames}
    sensor.{spatial,temporal,alternate,n_spatial,n_temporal,modality}
    policy.{th_conf,th_low,th_high,th_worth,thrift,scale,mbps} regions.{min_iou,max_misses,margin}
    host.{threshold,min_iou,ap_rule} backbone.{architecture,weights,frozen,s1l0,options}
    model.{top_down,anchor_sizes,anchor_ratios,match_iou,negatives_per_positive,dropout_channels}
    trainer.validation_frames data.{seed,videos,frames,size}"""
_SOFTMAX = "data.{root,classes,ignore,mapping,check_ids,stills,class_axis}"
_BOXES = "data.{root,height,first_frame,shares}"
_CLIPS = "data.{root,height,pickle,folders,split,classes,validation,source,fps}"

# Overrides, and the keys that their config has.
KEYS = {
    "": f"""{_EVERY_STUDY} strength horizon stability_reference features cell_states history
        max_history baselines baseline_meta model.{{context,reach}} trainer.weak_epoch data.seed
        tracker.{{c_near,c_over,c_dist,c_lin,lr,track_all}} split.validation""",
    "experiment=feedback": f"""{_EVERY_STUDY} {_BOTH_LOOPS} detector merge cluster_iou host.sort
        quality.{{meta,frames,file}} trainer.frame_step data.conditions""",
    "experiment=action_feedback": f"""{_EVERY_STUDY} {_BOTH_LOOPS} aggregator stream tubelet_iou
        flow_checkpoint flow_folder tubes model.{{frames,spatial_share}} data.camera_motion
        trainer.{{key_frames,stored_frames}}""",
    "meta=sklearn": "meta.{classifier._target_,regressor._target_}",
    "data=folder": "data.{root,classes,ignore,mapping,stills,size,smoothing,shares}",
    "data=camvid": "data.{root,margin,things}",
    "data=kitti_mots": "data.{root,size,sequences}",
    "data=metaseg": _SOFTMAX,
    "data=npy": f"{_SOFTMAX} data.labels",
    "data=mot": f"{_BOXES} data.sequences",
    "data=camel": f"""{_BOXES} data.{{sequences,modalities,labels_from,classes,ids,ignore,fps}}
        data.{{sequence_names,frame_names,label_names}}""",
    "data=video": f"""{_BOXES} data.{{modality,names,modalities,labels,label_format}}
        data.{{classes,ids,ignore,fps}}""",
    "data=act": _CLIPS,
}

OPTIONS = """
    backbone/{resnet18,mobilenet_v1,mobilenet_v2,tiny} debug/smoke logger/{wandb,none}
    data/{scenes,viper,paired_scenes,action_scenes,jhmdb,ucf_sports,ucf101}
    experiment/{quickstart,quickstart_feedback,segment_quality,cell_states,history,tracker,dropout}
    experiment/{features,modalities,policies,th_high,th_low,th_conf,over_time,noise,merging}
    experiment/{detector_dropout,steering,action_policies,configurations,camera_motion}
    experiment/{aggregators,streams} hydra/launcher/slurm meta/{linear,boosting,mlp,lstm}
    model/{small,paper,ssd_paper} split/{video,paper} trainer/paper
    policy/{none,rgb_only,thermal_only,floor,confidence,false_positive,false_negative,hybrid}
    policy/{thrifty,learned} sensor/{spatial,temporal,modality,spatiotemporal,all}
"""


def expanded(text):
    """Read `a b.{c,d}` as a shell would."""
    parts = (word.rstrip("}").partition("{") for word in text.split())
    return {stem + end for stem, _, ends in parts for end in ends.split(",")}


@pytest.mark.parametrize("path", NAMES)
def test_import_paths_keep_their_keywords_and_attributes(path):
    found, wanted = pkgutil.resolve_name(f"vidoubt.{path}"), set(NAMES[path].split())
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else []
    wanted -= {f".{name}" for name in [*dir(found), *(each.name for each in fields)]}
    if wanted:
        assert wanted <= set(inspect.signature(found, annotation_format=Format.STRING).parameters)


@pytest.mark.parametrize("overrides", KEYS)
def test_config_keys_stay(overrides):
    with initialize_config_module("vidoubt.conf"):
        config = OmegaConf.to_container(compose("config", overrides.split()))
    leaves = [f"{key}." for key, _ in flat_items(config)]
    for key in expanded(KEYS[overrides]):
        assert any(leaf.startswith(f"{key}.") for leaf in leaves), key


def test_group_options_stay():
    for option in expanded(OPTIONS):
        assert (config_folder() / f"{option}.yaml").is_file()
