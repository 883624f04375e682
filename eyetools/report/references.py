"""The works that reports cite, in APA style.

A citation carries its entry along as an unseen span, so the list of references has exactly the works that are cited.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .document import Block, Document, Items, italic, styled


class Work(NamedTuple):
    """How a work is cited in the text, and its entry in the references, with *italics* between asterisks."""

    citation: str
    entry: str


_WORKS = {
    "R": Work(
        "R Core Team, {year}",
        "R Core Team. ({year}). *R: A language and environment for statistical computing* (Version {version}) "
        "[Computer software]. R Foundation for Statistical Computing. https://www.R-project.org/",
    ),
    "lme4": Work(
        "Bates et al., 2015",
        "Bates, D., Mächler, M., Bolker, B., & Walker, S. (2015). Fitting linear mixed-effects models using lme4. "
        "*Journal of Statistical Software, 67*(1), 1–48. https://doi.org/10.18637/jss.v067.i01",
    ),
    "lmerTest": Work(
        "Kuznetsova et al., 2017",
        "Kuznetsova, A., Brockhoff, P. B., & Christensen, R. H. B. (2017). lmerTest package: Tests in linear mixed "
        "effects models. *Journal of Statistical Software, 82*(13), 1–26. https://doi.org/10.18637/jss.v082.i13",
    ),
    "glmmTMB": Work(
        "Brooks et al., 2017",
        "Brooks, M. E., Kristensen, K., van Benthem, K. J., Magnusson, A., Berg, C. W., Nielsen, A., Skaug, H. J., "
        "Mächler, M., & Bolker, B. M. (2017). glmmTMB balances speed and flexibility among packages for zero-inflated "
        "generalized linear mixed modeling. *The R Journal, 9*(2), 378–400. https://doi.org/10.32614/RJ-2017-066",
    ),
    "mgcv": Work(
        "Wood, 2011",
        "Wood, S. N. (2011). Fast stable restricted maximum likelihood and marginal likelihood estimation of "
        "semiparametric generalized linear models. *Journal of the Royal Statistical Society: Series B, 73*(1), 3–36.",
    ),
    "bam": Work(
        "Wood et al., 2017",
        "Wood, S. N., Li, Z., Shaddick, G., & Augustin, N. H. (2017). Generalized additive models for gigadata: "
        "Modeling the U.K. black smoke network daily data. *Journal of the American Statistical Association, "
        "112*(519), 1199–1210. https://doi.org/10.1080/01621459.2016.1195744",
    ),
    "smooth_test": Work(
        "Wood, 2013a",
        "Wood, S. N. (2013a). On p-values for smooth components of an extended generalized additive model. "
        "*Biometrika, 100*(1), 221–228. https://doi.org/10.1093/biomet/ass048",
    ),
    "bend_test": Work(
        "Wood, 2013b",
        "Wood, S. N. (2013b). A simple test for random effects in regression models. *Biometrika, 100*(4), "
        "1005–1010. https://doi.org/10.1093/biomet/ast038",
    ),
    "emmeans": Work(
        "Lenth & Piaskowski, {year}",
        "Lenth, R., & Piaskowski, J. ({year}). *emmeans: Estimated marginal means, aka least-squares means* "
        "(Version {version}) [R package]. https://doi.org/10.32614/CRAN.package.emmeans",
    ),
    "r_squared": Work(
        "Nakagawa & Schielzeth, 2013",
        "Nakagawa, S., & Schielzeth, H. (2013). A general and simple method for obtaining R² from generalized linear "
        "mixed-effects models. *Methods in Ecology and Evolution, 4*(2), 133–142. "
        "https://doi.org/10.1111/j.2041-210x.2012.00261.x",
    ),
    "r_squared_slopes": Work(
        "Johnson, 2014",
        "Johnson, P. C. D. (2014). Extension of Nakagawa & Schielzeth’s R²GLMM to random slopes models. "
        "*Methods in Ecology and Evolution, 5*(9), 944–946. https://doi.org/10.1111/2041-210X.12225",
    ),
    "r_squared_revisited": Work(
        "Nakagawa et al., 2017",
        "Nakagawa, S., Johnson, P. C. D., & Schielzeth, H. (2017). The coefficient of determination R² and intra-class "
        "correlation coefficient from generalized linear mixed-effects models revisited and expanded. "
        "*Journal of the Royal Society Interface, 14*(134), Article 20170213. https://doi.org/10.1098/rsif.2017.0213",
    ),
    "maximal": Work(
        "Barr et al., 2013",
        "Barr, D. J., Levy, R., Scheepers, C., & Tily, H. J. (2013). Random effects structure for confirmatory "
        "hypothesis testing: Keep it maximal. *Journal of Memory and Language, 68*(3), 255–278. "
        "https://doi.org/10.1016/j.jml.2012.11.001",
    ),
    "holm": Work(
        "Holm, 1979",
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
        "*Scandinavian Journal of Statistics, 6*(2), 65–70.",
    ),
    "fdr": Work(
        "Benjamini & Hochberg, 1995",
        "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A practical and powerful approach "
        "to multiple testing. *Journal of the Royal Statistical Society: Series B (Methodological), 57*(1), 289–300. "
        "https://doi.org/10.1111/j.2517-6161.1995.tb02031.x",
    ),
    "within": Work(
        "Cousineau, 2005",
        "Cousineau, D. (2005). Confidence intervals in within-subject designs: A simpler solution to Loftus and "
        "Masson’s method. *Tutorials in Quantitative Methods for Psychology, 1*(1), 42–45. "
        "https://doi.org/10.20982/tqmp.01.1.p042",
    ),
    "within_correction": Work(
        "Morey, 2008",
        "Morey, R. D. (2008). Confidence intervals from normalized data: A correction to Cousineau (2005). "
        "*Tutorials in Quantitative Methods for Psychology, 4*(2), 61–64. https://doi.org/10.20982/tqmp.04.2.p061",
    ),
    "specification_curve": Work(
        "Simonsohn et al., 2020",
        "Simonsohn, U., Simmons, J. P., & Nelson, L. D. (2020). Specification curve analysis. "
        "*Nature Human Behaviour, 4*(11), 1208–1214. https://doi.org/10.1038/s41562-020-0912-z",
    ),
    "hypothesis_matrix": Work(
        "Schad et al., 2020",
        "Schad, D. J., Vasishth, S., Hohenstein, S., & Kliegl, R. (2020). How to capitalize on a priori contrasts in "
        "linear (mixed) models: A tutorial. *Journal of Memory and Language, 110*, Article 104038. "
        "https://doi.org/10.1016/j.jml.2019.104038",
    ),
    "savage_dickey": Work(
        "Wagenmakers et al., 2010",
        "Wagenmakers, E.-J., Lodewyckx, T., Kuriyal, H., & Grasman, R. (2010). Bayesian hypothesis testing for "
        "psychologists: A tutorial on the Savage–Dickey method. *Cognitive Psychology, 60*(3), 158–189. "
        "https://doi.org/10.1016/j.cogpsych.2009.12.001",
    ),
    "divergence": Work(
        "Reingold & Sheridan, 2014",
        "Reingold, E. M., & Sheridan, H. (2014). Estimating the divergence point: A novel distributional analysis "
        "procedure for determining the onset of the influence of experimental variables. *Frontiers in Psychology, "
        "5*, Article 1432. https://doi.org/10.3389/fpsyg.2014.01432",
    ),
    "boundary_paradigm": Work(
        "Rayner, 1975",
        "Rayner, K. (1975). The perceptual span and peripheral cues in reading. *Cognitive Psychology, 7*(1), 65–81. "
        "https://doi.org/10.1016/0010-0285(75)90005-5",
    ),
    "drift": Work(
        "Carr et al., 2022",
        "Carr, J. W., Pescuma, V. N., Furlan, M., Ktori, M., & Crepaldi, D. (2022). Algorithms for the automated "
        "correction of vertical drift in eye-tracking data. *Behavior Research Methods, 54*(1), 287–310. "
        "https://doi.org/10.3758/s13428-021-01554-0",
    ),
    "boundary_correction": Work(
        "Pimentel & Meister, 2024",
        "Pimentel, T., & Meister, C. (2024). How to compute the probability of a word. In *Proceedings of the 2024 "
        "Conference on Empirical Methods in Natural Language Processing* (pp. 18358–18375). Association for "
        "Computational Linguistics. https://doi.org/10.18653/v1/2024.emnlp-main.1020",
    ),
    "limited_context": Work(
        "Kuribayashi et al., 2022",
        "Kuribayashi, T., Oseki, Y., Brassard, A., & Inui, K. (2022). Context limitations make neural language models "
        "more human-like. In *Proceedings of the 2022 Conference on Empirical Methods in Natural Language Processing* "
        "(pp. 10421–10436). Association for Computational Linguistics. https://doi.org/10.18653/v1/2022.emnlp-main.712",
    ),
    "logit_lens": Work(
        "Kuribayashi et al., 2025",
        "Kuribayashi, T., Oseki, Y., Ben Taieb, S., Inui, K., & Baldwin, T. (2025). Large language models are "
        "human-like internally. *Transactions of the Association for Computational Linguistics, 13*, 1743–1766.",
    ),
    "spacy": Work(
        "Honnibal et al., 2020",
        "Honnibal, M., Montani, I., Van Landeghem, S., & Boyd, A. (2020). *spaCy: Industrial-strength natural language "
        "processing in Python* [Computer software]. Zenodo. https://doi.org/10.5281/zenodo.1212303",
    ),
    "cosine": Work(
        "Salicchi & Lenci, 2021",
        "Salicchi, L., & Lenci, A. (2021). PIHKers at CMCL 2021 shared task: Cosine similarity and surprisal to "
        "predict human reading patterns. In *Proceedings of the Workshop on Cognitive Modeling and Computational "
        "Linguistics* (pp. 102–107). Association for Computational Linguistics. "
        "https://doi.org/10.18653/v1/2021.cmcl-1.12",
    ),
    "wordfreq": Work(
        "Speer, 2022",
        "Speer, R. (2022). *rspeer/wordfreq: v3.0* [Computer software]. Zenodo. https://doi.org/10.5281/zenodo.7199437",
    ),
    "gpt2": Work(
        "Radford et al., 2019",
        "Radford, A., Wu, J., Child, R., Luan, D., Amodei, D., & Sutskever, I. (2019). "
        "*Language models are unsupervised multitask learners* [Technical report]. OpenAI.",
    ),
    "bert": Work(
        "Devlin et al., 2019",
        "Devlin, J., Chang, M.-W., Lee, K., & Toutanova, K. (2019). BERT: Pre-training of deep bidirectional "
        "transformers for language understanding. In *Proceedings of NAACL-HLT 2019* (pp. 4171–4186). Association for "
        "Computational Linguistics. https://doi.org/10.18653/v1/N19-1423",
    ),
    "eyelm": Work(
        "Li et al., 2026",
        "Li, J., Reich, D. R., & Hsu, Y.-Y. (2026). Lending eyesight to language models: Modeling and probing human "
        "scanpath through Transformer decoder. In *Findings of the Association for Computational Linguistics: ACL "
        "2026*. Association for Computational Linguistics. https://aclanthology.org/2026.findings-acl.1591/",
    ),
}
# The corpora behind the bundled EyeLMs, by the keys in a model's record.
CORPORA = {
    "ucl": Work(
        "Frank et al., 2013",
        "Frank, S. L., Fernandez Monsalve, I., Thompson, R. L., & Vigliocco, G. (2013). Reading time data for "
        "evaluating broad-coverage models of English sentence processing. *Behavior Research Methods, 45*(4), "
        "1182–1190. https://doi.org/10.3758/s13428-012-0313-y",
    ),
    "devs2": Work(
        "Vasilev, Parmentier, & Kirkby, 2021",
        "Vasilev, M. R., Parmentier, F. B. R., & Kirkby, J. A. (2021). Distraction by auditory novelty during reading: "
        "Evidence for disruption in saccade planning, but not saccade execution. *Quarterly Journal of Experimental "
        "Psychology, 74*(5), 826–842. https://doi.org/10.1177/1747021820982267",
    ),
    "two-line-sentences": Work(
        "Vasilev, Adedeji, et al., 2021",
        "Vasilev, M. R., Adedeji, V. I., Laursen, C., Budka, M., & Slattery, T. J. (2021). Do readers use character "
        "information when programming return-sweep saccades? *Vision Research, 183*, 30–40. "
        "https://doi.org/10.1016/j.visres.2021.01.003",
    ),
    "provo-scanpaths": Work(
        "Luke & Christianson, 2018",
        "Luke, S. G., & Christianson, K. (2018). The Provo Corpus: A large eye-tracking corpus with predictability "
        "norms. *Behavior Research Methods, 50*(2), 826–833. https://doi.org/10.3758/s13428-017-0908-4",
    ),
    "copco": Work(
        "Hollenstein et al., 2022",
        "Hollenstein, N., Barrett, M., & Björnsdóttir, M. (2022). The Copenhagen Corpus of eye tracking recordings "
        "from natural reading of Danish texts. In *Proceedings of the Thirteenth Language Resources and Evaluation "
        "Conference* (pp. 1712–1720). European Language Resources Association. https://aclanthology.org/2022.lrec-1.182",
    ),
    "hindi": Work(
        "Husain et al., 2015",
        "Husain, S., Vasishth, S., & Srinivasan, N. (2015). Integration and prediction difficulty in Hindi sentence "
        "comprehension: Evidence from an eye-tracking corpus. *Journal of Eye Movement Research, 8*(2), Article 3. "
        "https://doi.org/10.16910/jemr.8.2.3",
    ),
    "reading-brain": Work(
        "Li & Clariana, 2019",
        "Li, P., & Clariana, R. B. (2019). Reading comprehension in L1 and L2: An integrative approach. *Journal of "
        "Neurolinguistics, 50*, 94–105.",
    ),
    "meco-ru": Work(
        "Siegelman et al., 2022",
        "Siegelman, N., Schroeder, S., Acartürk, C., Ahn, H.-D., Alexeeva, S., Amenta, S., Bertram, R., Bonandrini, "
        "R., Brysbaert, M., Chernova, D., Da Fonseca, S. M., Dirix, N., Duyck, W., Fella, A., Frost, R., Gattei, C. "
        "A., Kalaitzi, A., Kwon, N., Lõo, K., … Kuperman, V. (2022). Expanding horizons of cross-linguistic research "
        "on reading: The Multilingual Eye-movement Corpus (MECO). *Behavior Research Methods, 54*(6), 2843–2863. "
        "https://doi.org/10.3758/s13428-021-01772-6",
    ),
    "drift-italian": _WORKS["drift"],
}
# The key in `_WORKS` of each language model's paper.
_LANGUAGE_MODELS = {
    "gpt2": "gpt2",
    "gpt2-medium": "gpt2",
    "gpt2-large": "gpt2",
    "gpt2-xl": "gpt2",
    "bert-base-cased": "bert",
    "bert-base-uncased": "bert",
    "bert-large-cased": "bert",
    "bert-large-uncased": "bert",
    "bert-base-multilingual-cased": "bert",
    "bert-base-multilingual-uncased": "bert",
}
# The start of an entry that the user must fill in.
_TO_ADD = "[To add:"


def cite(*keys: str, **details: object) -> str:
    """The citation of some works, to go inside brackets. `details` are a program's `version` and `year`."""
    known = _WORKS | CORPORA
    citations = []
    for work in sorted(known[key] for key in keys):
        citations.append(work.citation.format(**details) + styled("source", work.entry.format(**details)))
    return "; ".join(citations)


def cite_program(name: str, versions: Mapping[str, object]) -> str:
    """R or one of its packages with its version and citation, as in `lme4 2.0-6 (Bates et al., 2015)`."""
    version = versions[name]
    year = versions.get(f"{name}_year", "n.d.")
    return f"{name} {version} ({cite(name, version=version, year=year)})"


def cite_model(name: str) -> str:
    """The citation of a language model. An unknown model gets no citation, but a reminder among the references."""
    short_name = name.removeprefix("openai-community/").removeprefix("google-bert/")
    if short_name in _LANGUAGE_MODELS:
        return cite(_LANGUAGE_MODELS[short_name])
    return styled("source", f"{_TO_ADD} the work that the model card of {name} asks you to cite.]")


def with_references(title: str, blocks: list[Block], appendix: list[Block] | None = None) -> Document:
    """A document with a list of the works that it cites, which comes before any appendix."""
    appendix = appendix or []
    sources = Document(title, [*blocks, *appendix]).sources()
    entries = [_with_italics(source) for source in sources if not source.startswith(_TO_ADD)]
    reminders = [source for source in sources if source.startswith(_TO_ADD)]
    references = Items("References", [*entries, *reminders], "references")
    return Document(title, [*blocks, references, *appendix])


def _with_italics(entry: str) -> str:
    return re.sub(r"\*(.*?)\*", lambda match: italic(match[1]), entry)
