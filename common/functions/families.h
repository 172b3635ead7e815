#pragma once

#include "common/functions/definition.h"

namespace hearth {

// Each is the table of one file.

Family ArithmeticOperators();
Family Predicates();
Family Conditionals();
Family Casts();
Family MathFunctions();
Family RoundingFunctions();
Family BitFunctions();
Family StringFunctions();
Family SubstringFunctions();
Family SearchFunctions();
Family RegexFunctions();
Family FormattingFunctions();
Family EncodingFunctions();
Family DatePartFunctions();
Family DateArithmeticFunctions();
Family DateConversionFunctions();
Family IntervalFunctions();
Family ArrayFunctions();
Family ArraySetFunctions();
Family MapFunctions();
Family StructFunctions();
Family LambdaFunctions();
Family JsonPathFunctions();
Family JsonFunctions();
Family CsvFunctions();
Family XmlFunctions();
Family XPathFunctions();
Family EncryptionFunctions();
Family RandomFunctions();
Family HashFunctions();
Family UrlFunctions();
Family MiscellaneousFunctions();
Family BasicAggregates();
Family StatisticalAggregates();
Family CollectingAggregates();
Family PercentileAggregates();
Family ApproximateAggregates();
Family BitmapAggregates();
Family HllAggregates();
Family ThetaAggregates();
Family KllAggregates();
Family WindowFunctions();

}  // namespace hearth
